"""Sockets, TLS and clocks: everything that a link needs beyond the protocol itself."""

import os

# gRPC's own resolver knows only DNS and /etc/hosts, and so no name like desk.local.
os.environ.setdefault("GRPC_DNS_RESOLVER", "native")
