"""SQLite. Each table has one owner here, which offers named, typed queries and alone writes to it."""
