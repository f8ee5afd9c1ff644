"""tieline's hooks in a settings file. Each event has a list of groups, and each group a list of handlers."""

import copy
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tieline.harness.install import programs
from tieline.harness.install.additions import Addition, Table, found, made
from tieline.harness.install.programs import Run


def handler(program: str, *arguments: str, **options: Any) -> Table:
    return {"type": "command", "command": shlex.join([program, "hook", *arguments]), **options}


def waiting_handler(program: str, harness: str, flag: str = "--wait", **options: Any) -> Table:
    """With `exec`, no shell stays beside it all day."""
    plain = handler(program, harness, flag, **options)
    return plain | {"command": f"exec {plain['command']}"}


@dataclass(frozen=True, eq=False)
class Placed:
    """A handler, and where it stands."""

    event: str
    position: tuple[int, int]  # Of its group, and of itself in that.
    group: Table
    handler: Table

    @property
    def run(self) -> Run | None:
        return _run(self.handler)


def placed(settings: Table) -> Iterator[Placed]:
    for event, groups in found(settings, "hooks", dict).items():
        for outer, group in enumerate(groups if isinstance(groups, list) else []):
            for inner, one in enumerate(found(group, "hooks", list) if isinstance(group, dict) else []):
                if isinstance(one, dict):
                    yield Placed(event, (outer, inner), group, one)


@dataclass(frozen=True)
class Hooks(Addition):
    """One group for each event. A handler of ours is known by its flags, and is updated where it stands."""

    harness: str
    groups: Mapping[str, Mapping[str, Any]]
    optional: tuple[str, ...] = ()  # Events that a seat can do without, and that an older install may lack.
    revocable: tuple[str, ...] = ()  # Events that grant leave. Only a first install adds them.

    def add(self, settings: Table) -> None:
        kept, is_first = [], not self.ours(settings)
        for event, wanted in self.groups.items():
            missing = []
            for model in wanted["hooks"]:
                if one := _best(settings, event, model, wanted.get("matcher")):
                    _update(one, model, wanted.get("matcher"))
                    kept.append(one.handler)
                elif is_first or event not in self.revocable:
                    missing.append(copy.deepcopy(model))
            if missing:
                made(made(settings, "hooks", dict), event, list).append({**wanted, "hooks": missing})
                kept += missing
        self._take_out(settings, kept)

    def remove(self, settings: Table, original: Table | None) -> None:
        self._take_out(settings, [])

    def works(self, settings: Table) -> bool:
        return all(
            any(not _is_stale(one, model) for one in _like(settings, event, model))
            for event, group in self.groups.items()
            if event not in (*self.optional, *self.revocable)
            for model in group["hooks"]
            if "--dialog" not in _kind(model)  # Without it, a dialog is still answered in its window.
        )

    def runs(self, settings: Table) -> list[Run]:
        return [run for one in self.ours(settings) if (run := one.run)]

    def ours(self, settings: Table) -> list[Placed]:
        return [one for one in placed(settings) if _kind(one.handler)[:1] == [self.harness]]

    def _take_out(self, settings: Table, kept: list[Table]) -> None:
        """From the end, so that the positions of those still to go hold."""
        for one in reversed(self.ours(settings)):
            if not any(one.handler is other for other in kept):
                outer, inner = one.position
                del one.group["hooks"][inner]
                if not one.group["hooks"]:
                    del settings["hooks"][one.event][outer]


@dataclass(frozen=True)
class FlatHooks(Addition):
    """One handler for each event, in a file whose events list their handlers with no groups around them."""

    harness: str
    handlers: Mapping[str, Table]

    def add(self, settings: Table) -> None:
        kept = []
        for event, model in self.handlers.items():
            if not (one := _best(_grouped(settings), event, model, None)):
                made(made(settings, "hooks", dict), event, list).append(added := dict(model))
                kept.append(added)
            else:
                _update(one, model, None)
                kept.append(one.handler)
        self._take_out(settings, kept)

    def remove(self, settings: Table, original: Table | None) -> None:
        self._take_out(settings, [])

    def works(self, settings: Table) -> bool:
        return self._as_groups.works(_grouped(settings))

    def runs(self, settings: Table) -> list[Run]:
        return self._as_groups.runs(_grouped(settings))

    @property
    def _as_groups(self) -> Hooks:
        return Hooks(self.harness, {event: {"hooks": [one]} for event, one in self.handlers.items()})

    def _take_out(self, settings: Table, kept: list[Table]) -> None:
        for one in reversed(self._as_groups.ours(_grouped(settings))):
            if not any(one.handler is other for other in kept):
                del settings["hooks"][one.event][one.position[1]]


def _grouped(settings: Table) -> Table:
    """A view with each event's handlers as one group. The handlers are the file's own."""
    return {"hooks": {event: [{"hooks": each}] for event, each in found(settings, "hooks", dict).items()}}


def _run(one: Table) -> Run | None:
    return programs.in_command(str(one.get("command")), "hook")


def _kind(one: Table) -> list[str]:
    """The harness's name and the flags, if the handler is tieline's."""
    words = run.arguments if (run := _run(one)) else ()
    return [word.lower() for at, word in enumerate(words) if not at or word.startswith("--")]


def _program(model: Table) -> str:
    run = _run(model)
    return run.program if run else ""


def _like(settings: Table, event: str, model: Table) -> list[Placed]:
    return [one for one in placed(settings) if one.event == event and _kind(one.handler) == _kind(model)]


def _is_stale(one: Placed, model: Table) -> bool:
    return bool(one.run and programs.is_stale(one.run, _program(model)))


def _best(settings: Table, event: str, model: Table, matcher: str | None) -> Placed | None:
    """Of doubles, the one that the user spelled. A group that holds others' handlers keeps its matcher."""
    usable = [
        one
        for one in _like(settings, event, model)
        if matcher in (None, one.group.get("matcher", matcher)) or len(one.group["hooks"]) == 1
    ]
    return min(
        usable,
        key=lambda one: (_is_stale(one, model), one.handler["command"] == model["command"]),
        default=None,
    )


def _update(one: Placed, model: Table, matcher: str | None) -> None:
    if one.run and _is_stale(one, model):
        one.handler["command"] = programs.with_program(one.handler["command"], one.run, _program(model))
    one.handler.update({key: value for key, value in model.items() if key not in one.handler})
    if matcher and "matcher" in one.group:
        one.group["matcher"] = matcher
