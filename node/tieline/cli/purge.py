"""`uninstall --purge`: all that tieline has put on this machine, beyond the harnesses' settings."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from tieline.cli import frame
from tieline.cli.box import remote
from tieline.cli.commands import machine, service
from tieline.cli.frame import Arguments
from tieline.errors import TielineError
from tieline.harness.adapters import ADAPTERS
from tieline.harness.install import records, setup
from tieline.home import Home, usual_folder
from tieline.profiles import PROFILES

# What a state folder holds. One that TIELINE_HOME names may hold a user's own files too.
_OURS = """
    tieline.db* spool.db* config.toml reserve node.log* node.lock node.pid node.url start.lock profiles.lock
    machine stopped used open.html recovery-*.key before-restore-* handed-* run runs saved worktrees settings
    mcp uploads staged
""".split()  # noqa: SIM905


def homes() -> list[Home]:
    """Every profile's, whether or not it still has a folder, and last the one that holds them."""
    main = Home(Home.given().main)
    names = sorted(path.name for path in Path(main.path, PROFILES).glob("[!.]*") if path.is_dir())
    return [*map(main.of_profile, names), main]


def projects() -> list[Path]:
    """The folders in which `install --project` has run, known by the files that it changed."""
    changed = set(records.paths())
    users = {file.path for adapter in ADAPTERS.values() for file in adapter.files(setup.scope_for(None))}
    above = {folder for path in changed - users for folder in path.parents[:3] if folder.is_dir()}
    return sorted(
        folder
        for folder in above
        if any(
            file.path in changed - users
            for adapter in ADAPTERS.values()
            for file in adapter.files(setup.scope_for(folder))
        )
    )


def plan() -> list[str]:
    units = [unit.path for unit in map(service.unit_for, homes()) if unit.path.exists()]
    return [str(path) for path in (*units, Path(homes()[-1].path), *_program()) if os.path.lexists(path)]


def remove_state() -> list[str]:
    """Returns what to tell the user."""
    notices = []
    for home in (all_homes := homes()):
        notices += [f"Profile {home.profile}: {told}" if all_homes[1:] else told for told in _wind_up(home)]
        if (unit := service.unit_for(home)).path.exists():
            service.remove(unit)
            notices.append(f"Removed {unit.path}.")
        machine.stop(Arguments(home=home))
    for home in all_homes:
        _delete(home)
    if os.path.exists(main := all_homes[-1].path):
        notices.append(f"Emptied {main} of the node's files. It holds others, so it stays.")
    else:
        notices.append(f"Removed {main}.")
    return notices + [f"Removed {path}." for path in _program()]


def remove_program() -> None:
    """Last of all, as it may be the one that runs."""
    for path in _program():
        _unlink(path)


def last_step() -> str:
    is_own_copy = Path(__file__).resolve().is_relative_to(remote.root().resolve())
    return (
        ""
        if is_own_copy
        else "Remove the program in the way that you installed it: `pipx uninstall tieline`."
    )


def _program() -> list[Path]:
    """The copy that `adopt` put here."""
    is_ours = remote.link().resolve().is_relative_to(remote.root().resolve())
    return [remote.link()] * is_ours + [remote.root()] * (remote.root() / "code").exists()


def _wind_up(home: Home) -> list[str]:
    """Agents on call outlive their node, and a mesh would wait for this machine for ever."""
    if not os.path.exists(home.database):
        return []
    args = Arguments(home=home)
    try:
        with suppress(TielineError):  # None may be running.
            frame.call(args, "Stop", {"all": True})
        if not frame.call(args, "Peers").result["this_machine"]["fingerprint"]:
            return []
        told = frame.call(args, "Leave", {"force": True}).result["notices"]
    except TielineError as error:
        return [f"Could not leave the mesh, so revoke this machine on an admin's: {error.cause}"]
    return ["This machine has left its mesh.", *(one for one in told if one.startswith("No other machine"))]


def _delete(home: Home) -> None:
    folder = Path(home.path)
    _unlink(Path(home.sockets))
    if home.path != home.main or home.path == Home(usual_folder()).path:
        _unlink(folder)
        return
    if Home(str(folder / PROFILES / "any")).main == home.path:
        _unlink(folder / PROFILES)
    for path in [path for pattern in _OURS for path in folder.glob(pattern)]:
        _unlink(path)
    with suppress(OSError):
        folder.rmdir()


def _unlink(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
