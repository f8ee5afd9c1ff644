"""Commits on entries: packed for their recipients, fetched, and completed where a base is missing."""
