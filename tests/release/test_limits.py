"""Every limit that a refusal names is in the reference, with its value."""

import ast
import re
from pathlib import Path

from tieline import limits

ROOT = Path(__file__).parents[2]
REFUSALS = ("TooLarge", "Invalid", "Conflict", "Forbidden")


def named_in_refusals():
    for file in (ROOT / "node/tieline").rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_text())):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(REFUSALS):
                yield from re.findall(r"(?<![\w.])limits\.([A-Z_]+)", ast.unparse(call))


def spellings(value):
    units = {"": 1, " KiB": 1 << 10, " MiB": 1 << 20, " minutes": 60, " days": 86_400}
    return [f"{int(value // size):,}{unit}" for unit, size in units.items() if not value % size]


def test_every_limit_that_a_refusal_names_is_in_the_reference():
    table = (ROOT / "docs/reference.md").read_text().partition("## Limits")[2]
    names = {name for name in named_in_refusals() if hasattr(limits, name)}
    missing = [
        name
        for name in sorted(names)
        if not any(
            re.search(rf"(?<![\d,]){text}(?!,?\d)", table) for text in spellings(getattr(limits, name))
        )
    ]
    assert len(names) > 10 and not missing
