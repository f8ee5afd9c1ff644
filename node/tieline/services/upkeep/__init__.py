"""Looking after a node: its settings, its health, its backups and its size."""
