"""Calls between two seats."""
