"""Sockets, TLS and clocks: everything that a link needs beyond the protocol itself."""
