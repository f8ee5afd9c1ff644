"""One adapter a harness: its settings files, its hook events, and how it is woken."""
