from importlib import import_module

NAMES = "words", "config", "events", "requests", "parcels", "links"


def target(name):
    """A module with `draw(choices)`, which makes a case, and `check(case)`, which raises on a fault."""
    return import_module(f"tests.fuzz.{name}")
