"""Backing up, restoring and pruning."""

import os
import tarfile
import tempfile
import time
from pathlib import Path

import filelock

from tieline.cli import frame
from tieline.cli.commands import machine
from tieline.cli.frame import Arguments, arg, command, flag
from tieline.errors import Conflict, Invalid
from tieline.home import Home

GROUP = "Upkeep"


@command(arg("file", metavar="FILE", help="a new file"))
def backup(args: Arguments) -> None:
    """Write a copy of this machine's state.

    It is a tar archive, consistent although the node runs, and it holds this machine's keys.
    """
    answer = frame.call(args, "Backup", {"file": frame.path(args.file)}, waits=True)
    frame.show(args, answer.result, answer.text)


@command(arg("file", metavar="FILE", help="a file that `tieline backup` wrote"))
def restore(args: Arguments) -> None:
    """Put a backup in place of this machine's state.

    It stops the node and sets the present state aside. Peers then send again what the backup lacks.
    """
    home = Home()
    home.make()
    with tempfile.TemporaryDirectory(dir=home.path) as fresh:
        _unpack(frame.path(args.file), Path(fresh), home)
        machine.stop(args)
        try:
            with filelock.FileLock(home.lock, timeout=5):
                aside = _swap(home, Path(fresh))
        except filelock.Timeout:
            raise Conflict("A session started the node again. Nothing was changed; try once more.") from None
    words = f"Restored {args.file}." + f" The state that was here is in {aside}." * bool(aside)
    frame.show(args, {"file": frame.path(args.file), "set_aside": aside}, words)


@command(
    arg("--older-than", metavar="D", type=frame.age, help="default 30d"),
    flag("--force", "also what a peer has not confirmed, which is then reported undeliverable"),
)
def prune(args: Arguments) -> None:
    """Delete old history.

    It keeps open asks, unread mail, and what a peer has not confirmed.
    """
    answer = frame.call(args, "Prune", {"older_than": args.older_than, "force": args.force}, waits=True)
    frame.show(args, answer.result, answer.text)


def _unpack(file: str, folder: Path, home: Home) -> None:
    database, config = os.path.basename(home.database), os.path.basename(home.config)
    try:
        with tarfile.open(file) as archive:
            members = [each for each in archive if each.isfile() and each.name in (database, config)]
            archive.extractall(folder, members, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise Invalid(f"{file} is not a whole backup. Give a file that `tieline backup` wrote.") from error
    if not (folder / database).exists():
        raise Invalid(f"{file} holds no {database}. Give a file that `tieline backup` wrote.")


def _swap(home: Home, fresh: Path) -> str | None:
    # A write-ahead log belongs to its database, and would corrupt another.
    old = [Path(home.config), *(Path(home.database + suffix) for suffix in ("", "-wal", "-shm"))]
    aside = None
    if present := [file for file in old if file.exists()]:
        aside = tempfile.mkdtemp(prefix=time.strftime("before-restore-%Y%m%d-"), dir=home.path)
        for file in present:
            file.rename(Path(aside, file.name))
    for file in fresh.iterdir():
        file.rename(home.file(file.name))
    return aside
