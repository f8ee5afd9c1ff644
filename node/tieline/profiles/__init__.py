"""Profiles: everything under a folder has a node and a mesh of its own, or is kept off the bus.

A profile's state lies in `profiles/NAME` of the main state folder, and `profiles/.folders` says which folders
are whose. A client loads the modules here only if its user has such a list, and they import little.
"""

PROFILES, LIST = "profiles", ".folders"
DEFAULT = "default"  # The profile of every folder that the list does not name.
