"""How well triage picks the seats that an entry was meant for."""
