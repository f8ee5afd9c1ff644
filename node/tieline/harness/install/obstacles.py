"""Settings of the user's that keep an install from taking effect, and how an adapter looks for them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tieline.harness.install import files
from tieline.harness.install.additions import lookup

Level = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class Obstacle:
    """At the level `ok` it is a choice of the user's, whose effect is worth a word and needs no fix."""

    cause: str
    fix: str = ""
    level: Level = "fault"


def asks_first(title: str) -> Obstacle:
    return Obstacle(
        f"{title} is set to ask before it uses tieline's tools, so a woken agent waits for you.", "", "ok"
    )


def unless_plain_json(title: str, path: Path, encoding: str = "utf-8") -> Iterator[Obstacle]:
    try:
        json.loads((files.read(path) or b"{}").decode(encoding), parse_constant=int)
    except ValueError:
        cause = f"{title} ignores {path}, as it is not plain JSON."
        yield Obstacle(cause, "Take out any comment, trailing comma, NaN or byte-order mark.")


class Layers:
    """The settings files that a harness merges, the one that wins first."""

    def __init__(self, *paths: Path) -> None:
        self._held = {path: files.settings(path) for path in paths}

    def each(self, *keys: str) -> Iterator[tuple[Path, Any]]:
        for path, held in self._held.items():
            if (value := lookup(held, *keys)) is not None:
                yield path, value

    def value(self, *keys: str) -> Any:
        return next((value for _, value in self.each(*keys)), None)

    def switched(self, value: object, *keys: str, stops: str) -> Iterator[Obstacle]:
        """An obstacle if the setting that wins has this value."""
        for path, found in list(self.each(*keys))[:1]:
            if found == value:
                yield stopped(path, keys, stops)

    def listing(self, *keys: str, among: tuple[Any, ...], stops: str) -> Iterator[Obstacle]:
        """An obstacle for each list that holds one of these. Harnesses join such lists."""
        for path, items in self.each(*keys):
            if isinstance(items, list) and any(item in among for item in items):
                yield stopped(path, keys, stops)

    def omitting(self, *keys: str, item: Any, stops: str) -> Iterator[Obstacle]:
        for path, items in list(self.each(*keys))[:1]:
            if isinstance(items, list) and items and item not in items:
                yield stopped(path, keys, stops)


def stopped(path: Path, keys: tuple[str, ...], what: str) -> Obstacle:
    return Obstacle(f"`{'.'.join(keys)}` in {path} stops tieline's {what}.", "Change that setting.")
