"""A seeded simulation of a mesh. docs/lanes.md gives its method."""
