"""Seats here and on other machines: who holds each, what it does, its rooms and its name."""
