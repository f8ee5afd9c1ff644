"""Joins the journal and the seats to the protocol between machines."""
