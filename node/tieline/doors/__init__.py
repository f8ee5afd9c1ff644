"""The ways into a node. Each only translates to and from the services."""
