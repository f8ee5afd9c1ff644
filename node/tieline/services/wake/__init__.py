"""Who is woken, when, and at what cost to the sender."""
