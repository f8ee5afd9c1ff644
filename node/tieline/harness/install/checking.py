"""Whether an install is whole and takes effect, for `doctor` and for the last words of `install`."""

from collections.abc import Iterator
from pathlib import Path

from tieline.errors import TielineError
from tieline.harness.adapters.base import Adapter, Scope
from tieline.harness.install import files, programs, setup
from tieline.harness.install.additions import Server
from tieline.harness.install.files import SettingsFile
from tieline.harness.install.obstacles import Level, Obstacle

_WORST_FIRST: tuple[Level, ...] = ("fault", "warning", "ok")


def check(adapter: Adapter, folder: Path) -> Obstacle:
    """How a harness stands for a session in `folder`. One never installed may not be wanted: no fault."""
    used = [scope for scope in map(setup.scope_for, (None, folder)) if setup.is_in_use(adapter, scope)]
    if not used:
        return Obstacle(
            f"{adapter.title} is not on the bus.", f"Run `tieline install {adapter.name}`.", "warning"
        )
    try:
        found = [*_outdated(adapter, used[0]), *obstacles(adapter, used[0], folder)]
    except TielineError as error:
        return Obstacle(error.cause, error.fix)
    levels = {one.level for one in found} | {_WORST_FIRST[-1]}
    level = min(levels, key=_WORST_FIRST.index)
    if level == "ok":
        found.insert(0, Obstacle(f"{adapter.title} has its hooks and tools."))
    fixes = dict.fromkeys(one.fix for one in found if one.fix)
    return Obstacle(" ".join(one.cause for one in found), " ".join(fixes), level)


def obstacles(adapter: Adapter, scope: Scope, folder: Path) -> list[Obstacle]:
    """What running `install` again would not mend."""
    return list(dict.fromkeys([*_unrunnable(adapter, scope), *adapter.obstacles(scope, folder)]))


def _outdated(adapter: Adapter, scope: Scope) -> Iterator[Obstacle]:
    fix = f"Run `tieline install {adapter.name}{' --project' if scope.project else ''}`."
    for file in adapter.files(scope):
        data = files.read(file.path)
        works = file.works(data) if isinstance(file, SettingsFile) else data is not None or not file.is_needed
        if not works:
            yield Obstacle(f"Missing from {file.path}, or naming another tieline: {file.purpose}.", fix)
        elif file.installed(data) != data:
            yield Obstacle(f"Out of date in {file.path}: {file.purpose}.", fix, "warning")


def _unrunnable(adapter: Adapter, scope: Scope) -> Iterator[Obstacle]:
    for file in adapter.files(scope):
        held = files.settings(file.path) if isinstance(file, SettingsFile) else {}
        for addition in file.additions if isinstance(file, SettingsFile) else ():
            runs = addition.runs(held)
            if isinstance(addition, Server) and addition.works(held) and not runs:
                cause = f"The MCP server named tieline in {file.path} is your own, and was kept."
                yield Obstacle(cause, f"See that it runs `tieline mcp {adapter.name}`.", "warning")
            for run in filter(programs.is_missing, runs if addition.works(held) else []):
                cause = f"{file.path} runs `{run.program}`, which this shell cannot find."
                yield Obstacle(cause, f"See that {adapter.title} can.", "warning")
