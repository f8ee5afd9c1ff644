"""Notifications: telling the person, wherever they are, of what waits on them."""
