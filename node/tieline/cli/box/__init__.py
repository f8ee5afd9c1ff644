"""Putting this very tieline on a box that has only Python and SSH."""
