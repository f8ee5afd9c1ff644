"""Backing up, restoring and pruning."""

import tempfile
from pathlib import Path

import filelock

from tieline.cli import frame, person
from tieline.cli.commands import machine
from tieline.cli.frame import Arguments, arg, command, flag
from tieline.errors import Conflict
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

    What this machine has done since is kept, as far as its present state can be read, and peers send
    again what is missing.
    """
    from tieline.daemon import assembly
    from tieline.services.upkeep import restoring
    from tieline.services.upkeep.backup import unpack

    home = Home()
    person.check(home, "A restore")
    home.make()
    with tempfile.TemporaryDirectory(prefix=f"{Home.SET_ASIDE}unpacked-", dir=home.path) as folder:
        unpack(frame.path(args.file), unpacked := Home(folder))
        machine.stop(args)
        try:
            with filelock.FileLock(home.lock, timeout=5):
                done = restoring.restore(home, unpacked, assembly.offline)
        except filelock.Timeout:
            raise Conflict("A session started the node again. Nothing was changed; try once more.") from None
    result = {"file": frame.path(args.file), "set_aside": done.set_aside, "notices": done.notices}
    frame.show(args, result, "\n".join([f"Restored {args.file}.", *done.notices]))


@command(
    arg("--older-than", metavar="D", type=frame.age, help="default 30d"),
    flag("--force", "also what a peer has not confirmed, which is then reported undeliverable"),
)
def prune(args: Arguments) -> None:
    """Delete old history.

    It keeps open asks, unread mail, and what a peer has not confirmed.
    """
    Path(Home().reserve).unlink(missing_ok=True)  # On a full disk the node may need the room even to start.
    answer = frame.call(args, "Prune", {"older_than": args.older_than, "force": args.force}, waits=True)
    frame.show(args, answer.result, answer.text)
