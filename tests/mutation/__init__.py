"""Mutation testing of the rules and the roster. docs/testing.md gives the method."""
