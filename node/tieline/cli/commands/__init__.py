"""The commands. Each is a function with `@command` in a module here, and is listed nowhere else.

A module's `GROUP` is its heading in `tieline --help`, where a command shows the first line of its docstring.
One with no docstring is for tieline's own use, and is left out.

Importing every module would make each run several times slower, so commands are found in the source text.
"""

import os

from tieline.cli.frame import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_HEADINGS = ("Start", "Mail", "Seats", "Calls", "Machines", "Unattended", "Upkeep", "For harnesses")
_BUSIEST = ("sending.py", "reading.py")  # They are searched first.


def find(name: str) -> Command | None:
    function = name.replace("-", "_")
    for module, source in _sources(lambda file: file not in _BUSIEST):
        if os.fsencode(f"\ndef {function}(") in source:
            found = getattr(__import__(f"{__name__}.{module}", fromlist=[function]), function, None)
            if isinstance(found, Command):
                return found
    return None


def listed() -> dict[str, dict[str, str]]:
    """The commands under each heading, with their summaries."""
    import ast

    groups: dict[str, dict[str, str]] = {heading: {} for heading in _HEADINGS}
    for _, source in _sources():
        heading = ""
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign(targets=[ast.Name("GROUP")], value=ast.Constant(str(title))):
                    heading = title
                case ast.FunctionDef(name=name, decorator_list=[ast.Call(func=ast.Name("command"))]):
                    if about := ast.get_docstring(statement):
                        groups[heading][name.replace("_", "-")] = about.splitlines()[0]
    return {heading: group for heading, group in groups.items() if group}


def summaries() -> dict[str, str]:
    return {name: summary for group in listed().values() for name, summary in group.items()}


def _sources(order: "Callable[[str], Any]" = str) -> "Iterator[tuple[str, bytes]]":
    (folder,) = __path__
    for file in sorted(os.listdir(folder), key=order):
        if file.endswith(".py") and not file.startswith(("_", ".")):
            with open(f"{folder}/{file}", "rb", buffering=0) as source:
                yield file.removesuffix(".py"), source.read()
