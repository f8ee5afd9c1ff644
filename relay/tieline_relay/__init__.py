"""Machine to machine: devices and opaque bytes. Private to tieline; no name here is a public API."""
