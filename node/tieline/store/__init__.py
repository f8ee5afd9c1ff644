"""SQLite: one connection that writes, typed rows, and numbered migrations."""
