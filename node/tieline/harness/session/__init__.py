"""A running session: its seat, its turns and its wake-ups."""
