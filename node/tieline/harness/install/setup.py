"""Install and uninstall. A harness's changes are all worked out first, and then all made or none."""

import errno
import os
import stat
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tieline import disk
from tieline.errors import Invalid, TielineError
from tieline.harness.adapters import ADAPTERS
from tieline.harness.adapters.base import Adapter, Scope
from tieline.harness.install import files, records
from tieline.harness.install.files import OwnFile, SettingsFile, Uneditable
from tieline.harness.install.records import Record


@dataclass(frozen=True)
class Change:
    """One file before and after. None means that there is no file."""

    file: SettingsFile | OwnFile
    before: bytes | None
    after: bytes | None
    original: bytes | None = None  # For an install: what a later uninstall should give back.

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "kept" if self.is_edited else "unchanged"
        return "created" if self.before is None else "removed" if self.after is None else "updated"

    @property
    def is_edited(self) -> bool:
        return isinstance(self.file, OwnFile) and self.file.is_edited(self.before)

    @property
    def real(self) -> Path:
        return Path(os.path.realpath(self.file.path))


class Overtaken(Uneditable):
    """A file was written after its change had been worked out, as a running harness does to its own."""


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


def is_in_use(adapter: Adapter, scope: Scope) -> bool:
    try:
        return any(
            addition.runs(file.parse(data))
            for file in adapter.files(scope)
            if isinstance(file, SettingsFile) and _names_us(data := files.read(file.path))
            for addition in file.additions
        )
    except (TielineError, ValueError):
        return True  # A file that cannot be read may well hold tieline's settings.


def _names_us(data: bytes | None) -> bool:
    return b"tieline" in (data or b"")


def plan_install(adapter: Adapter, scope: Scope) -> list[Change]:
    changes = []
    for file in adapter.files(scope):
        before = files.read(file.path)
        after = file.installed(before)
        changes.append(Change(file, before, after, _without_ours(file, before) if after != before else None))
    return changes


def plan_uninstall(adapter: Adapter, scope: Scope, leaving: Sequence[Adapter]) -> list[Change]:
    """A file that a harness which stays uses too, under any name, is left."""
    staying = [other for other in ADAPTERS.values() if other not in leaving and is_in_use(other, scope)]
    shared = {os.path.realpath(file.path) for other in staying for file in other.files(scope)}
    own = [file for file in adapter.files(scope) if os.path.realpath(file.path) not in shared]
    return [_removal(file, files.read(file.path)) for file in own]


def _removal(file: SettingsFile | OwnFile, data: bytes | None) -> Change:
    """A broken file that holds nothing of ours is no reason to stop."""
    try:
        return Change(file, data, _without_ours(file, data))
    except Invalid:
        if _names_us(data):
            raise
        return Change(file, data, data)


def _without_ours(file: SettingsFile | OwnFile, data: bytes | None) -> bytes | None:
    """A file that nobody has touched since the install gets back every byte that it had."""
    if isinstance(file, OwnFile):
        return file.uninstalled(data)
    if not file.is_incidental and (record := records.recall(file.path)):
        left = file.uninstalled(data, record.original or b"")
        is_untouched = records.checksum(data) == record.installed
        return record.original if is_untouched and file.means_the_same(left, record.original) else left
    left = file.uninstalled(data)
    if left is None and data is not None and file.path.is_symlink():
        return b"" if file.path.suffix == ".toml" else b"{}\n"  # The link is the user's, and must not dangle.
    return left


def check_writable(changes: Sequence[Change]) -> None:
    if stuck := [
        change for change in changes if change.before != change.after and _is_read_only(change.real)
    ]:
        cause = " ".join(f"{change.file.path} is read-only." for change in stuck)
        raise Uneditable(cause, [(change.file, change.before) for change in stuck])


def _is_read_only(path: Path) -> bool:
    """A file without write permission is meant to stay as it is, even where root could replace it."""
    nearest = next(each for each in (path, *path.parents) if each.exists())
    return not (os.access(nearest, os.W_OK) and nearest.stat().st_mode & stat.S_IWUSR)


def apply(changes: Sequence[Change], *, installing: bool) -> dict[Path, Path | None]:
    """Makes the changes, and returns the copy that was kept of each file."""
    done: list[Change] = []
    try:
        copies = {change.real: _prepare(change, installing) for change in changes}
        for change in changes:
            if change.before != change.after and files.read(change.real) != change.before:
                raise Overtaken(f"Another program keeps changing {change.file.path}. Close it and try again.")
        for change in changes:
            if change.before != change.after:
                _put(change.real, change.after)
                done.append(change)
    except OSError as error:
        for change in done:
            with suppress(OSError):
                _put(change.real, change.before)
        raise Uneditable(f"Cannot write {error.filename or 'a file'}: {error.strerror}.") from None
    if not installing:
        _tidy(changes)
    return copies


def _prepare(change: Change, installing: bool) -> Path | None:
    path = change.file.path
    with suppress(OSError):
        records.gather_copies(path)
    if change.before == change.after:
        return None
    if installing and not change.file.is_incidental:
        earlier = records.recall(path)
        new = [str(folder) for folder in change.real.parents if not folder.exists()]
        folders = (*new, *(earlier.folders if earlier else ()))
        records.keep(path, Record(change.original, records.checksum(change.after), folders))
    is_the_users = isinstance(change.file, SettingsFile) or change.is_edited
    return records.copy(path, change.before) if change.before and is_the_users else None


def _put(path: Path, data: bytes | None) -> None:
    """Whole or not at all, as a harness may be reading, unless that would cost a hard link or an owner."""
    if data is None:
        path.unlink()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or (path.stat().st_nlink, path.stat().st_uid) == (1, os.geteuid()):
        try:
            disk.replace(path, data)
            return
        except OSError as error:
            # It is mounted by itself, as in a container, or its folder is not the user's.
            if error.errno not in (errno.EBUSY, errno.EACCES, errno.EROFS):
                raise
    path.write_bytes(data)


def _tidy(changes: Sequence[Change]) -> None:
    """Removes the folders that the install made, if they hold nothing else."""
    folders = {str(change.real.parent) for change in changes if change.real.parent.name == "tieline"}
    for change in changes:
        if not change.file.is_incidental and (record := records.recall(change.file.path)):
            folders.update(record.folders)
            records.forget(change.file.path)
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)
