"""Repositories, through the `git` program. Everything here blocks, so the node calls it from a thread."""
