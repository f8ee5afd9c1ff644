"""This machine in a mesh: pairing, leaving, revoking and replication."""
