"""Install, uninstall and the check of an install. Every change is worked out before a file is written."""

import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tieline.errors import Invalid, TielineError, Unavailable
from tieline.harness.adapters import ADAPTERS
from tieline.harness.adapters.base import Adapter, Scope
from tieline.harness.install.files import OwnFile, SettingsFile


@dataclass(frozen=True)
class Change:
    """One file's text before and after. None means that there is no file."""

    harness: str
    file: SettingsFile | OwnFile
    before: str | None
    after: str | None

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "created" if self.before is None else "removed" if self.after is None else "updated"


@dataclass(frozen=True)
class Finding:
    """How one harness on this machine stands. `problem` names the cause and the next step, or is empty."""

    harness: str
    title: str
    problem: str
    installed: bool


def scope_for(project: Path | None) -> Scope:
    """A project's files are shared, so they name no path. The user's do: a harness's PATH may lack ours."""
    if project:
        return Scope("tieline", project)
    script = Path(sys.argv[0])
    if script.name != "tieline":
        script = Path(sysconfig.get_path("scripts")) / "tieline"
    return Scope(os.path.abspath(script))


def present() -> list[Adapter]:
    return [adapter for adapter in ADAPTERS.values() if adapter.is_present()]


def plan_install(adapters: Sequence[Adapter], scope: Scope) -> list[Change]:
    return [Change(name, file, text, file.installed(text)) for name, file, text in _read(adapters, scope)]


def plan_uninstall(adapters: Sequence[Adapter], scope: Scope) -> list[Change]:
    staying = [other for other in ADAPTERS.values() if other not in adapters and _is_in_use(other, scope)]
    shared = {file.path for other in staying for file in other.files(scope)}
    return [
        Change(name, file, text, file.uninstalled(text))
        for name, file, text in _read(adapters, scope)
        if file.path not in shared
    ]


def apply(change: Change) -> Path | None:
    """Makes the change, and returns the backup if it made one."""
    if change.action == "unchanged":
        return None
    path = change.file.path
    try:
        if change.after is None and not path.is_symlink():
            path.unlink()
            if path.parent.name == "tieline" and not any(path.parent.iterdir()):
                path.parent.rmdir()
            return None
        backup = (
            _back_up(path) if change.before is not None and isinstance(change.file, SettingsFile) else None
        )
        _write(path.resolve(), change.after or ("{}\n" if path.suffix.startswith(".json") else ""))
    except OSError as error:
        raise Unavailable(
            f"Cannot write {path}: {error.strerror}. Mend that and run the command again."
        ) from None
    return backup


def check(project: Path) -> list[Finding]:
    """For `doctor`: whether each harness on this machine is installed, for the user or in `project`."""
    findings = []
    for adapter in present():
        used = [scope for scope in (scope_for(None), scope_for(project)) if _is_in_use(adapter, scope)]
        problem = _problem(adapter, used[0] if used else scope_for(None))
        findings.append(Finding(adapter.name, adapter.title, problem, installed=bool(used)))
    return findings


def _problem(adapter: Adapter, scope: Scope) -> str:
    try:
        stale = [change for change in plan_install([adapter], scope) if change.action != "unchanged"]
    except TielineError as error:
        return str(error)
    if stale:
        command = f"tieline install {adapter.name}{' --project' if scope.project else ''}"
        return f"Missing or out of date in {stale[0].file.path}: {stale[0].file.purpose}. Run `{command}`."
    return adapter.obstacle(scope)


def _is_in_use(adapter: Adapter, scope: Scope) -> bool:
    try:
        texts = [(file, text) for _, file, text in _read([adapter], scope) if isinstance(file, SettingsFile)]
        return any(file.uninstalled(text) != text for file, text in texts)
    except TielineError:
        # A file that cannot be read may well hold tieline's settings.
        return True


def _read(adapters: Sequence[Adapter], scope: Scope) -> list[tuple[str, SettingsFile | OwnFile, str | None]]:
    """Each file once, under the first harness that uses it."""
    files: dict[Path, tuple[str, SettingsFile | OwnFile]] = {}
    for adapter in adapters:
        for file in adapter.files(scope):
            files.setdefault(file.path, (adapter.name, file))
    return [(name, file, _text(file.path)) for name, file in files.values()]


def _text(path: Path) -> str | None:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8. Nothing was changed; save it as UTF-8 and try again.") from None
    except OSError as error:
        raise Unavailable(f"Cannot read {path}: {error.strerror}. Nothing was changed.") from None


def _back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.tieline-{number}.bak") for number in count(1))
    backup = next(name for name in names if not name.exists())
    _write(backup, path.read_bytes().decode())
    return backup


def _write(path: Path, text: str) -> None:
    """Whole or not at all, as a harness may be reading. A new file is private: settings can hold keys."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / "draft"
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
