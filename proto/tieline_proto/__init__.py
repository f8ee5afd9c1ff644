"""Wire formats and their generated stubs. `make stubs` rewrites the stubs."""
