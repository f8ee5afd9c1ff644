"""Separate meshes on one machine, and folders that are on none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import filelock

from tieline import columns, disk, launch
from tieline.cli import frame, person
from tieline.cli.commands import machine
from tieline.cli.frame import Arguments, Json, arg, command
from tieline.errors import Conflict, Invalid, NotFound, TielineError
from tieline.home import Home
from tieline.profiles import DEFAULT, LIST, PROFILES
from tieline.profiles.folders import OFF, Claim, Folders
from tieline.rules import names
from tieline.rules.text import safe

GROUP = "Machines"

_FORMS = {
    "list": (0, "tieline profile"),
    "add": (2, "tieline profile add NAME DIR"),
    OFF: (1, "tieline profile off DIR"),
    "remove": (1, "tieline profile remove NAME, or DIR in place of NAME"),
}


@command(
    arg("action", nargs="?", type=str.lower, default="list", choices=tuple(_FORMS)),
    arg("words", metavar="NAME|DIR", nargs="*", help="add NAME DIR, off DIR, or remove NAME or DIR"),
)
def profile(args: Arguments) -> None:
    """Give a folder a node and a mesh of its own, or keep it off the bus.

    It holds for everything under the folder, in every harness. Nothing crosses between profiles.
    """
    count, form = _FORMS[args.action]
    if len(args.words) != count:
        args.usage_error(f"write: {form}")
    main, notices = Home(Home.given().main), []
    if args.action != "list":
        person.check(main, "Changing a profile")
    if args.action == "remove":
        notices = _remove(main, args.words[0])
    elif args.words:
        name = OFF if args.action == OFF else names.checked(args.words[0], "profile")
        notices = _add(main, name, _folder(main, args.words[-1]))
    listing = _listing(main) | {"notices": notices}
    frame.show(args, listing, safe("\n".join(notices or _table(listing))))


def _folder(main: Home, typed: str) -> str:
    folder = os.path.realpath(frame.path(typed))
    if not typed.strip() or not os.path.isdir(folder):
        raise NotFound(f"{typed!r} is not a folder. Make it first.")
    if folder.splitlines() != [folder]:
        raise Invalid("That folder's name has a line break in it. Rename it first.")
    if _is_under(os.path.realpath(os.path.expanduser("~")), folder):
        raise Invalid(f"{folder} holds your whole home folder. Name one inside that.")
    if _is_under(main.path, folder) or _is_under(folder, main.path):
        raise Invalid(f"{folder} overlaps tieline's state folder, {main.path}. Name another.")
    return folder


def _add(main: Home, name: str, folder: str) -> list[str]:
    claim = Claim(name, os.stat(folder).st_ino, folder)
    with _changing(main) as folders:
        moved = [it for it in folders.claims if it.inode == claim.inode and not os.path.exists(it.folder)]
        folders.claims = [*(it for it in folders.claims if it.folder != folder and it not in moved), claim]
        is_new = name != OFF and not os.path.exists(main.of_profile(name).database)
    notices = [f"Everything under {folder} {claim} now. Restart any session that is open there."]
    if is_new and name != DEFAULT:
        notices.append("It is in no mesh yet. Run `tieline join`, `invite` or `adopt` in that folder.")
    with suppress(OSError, TielineError):
        for link in sorted(entry.path for entry in os.scandir(folder) if entry.is_symlink()):
            if os.path.isdir(real := os.path.realpath(link)) and not folders.claim_on(real):
                notices.append(f"The link {link} leads out of it. To cover that, run {claim.command(real)}.")
    return notices


def _remove(main: Home, typed: str) -> list[str]:
    with _changing(main) as folders:
        paths = (frame.path(typed), os.path.realpath(frame.path(typed)))
        named = [it for it in folders.claims if it.profile == names.slug(typed) and os.sep not in typed]
        if not (gone := named or [it for it in folders.claims if typed.strip() and it.folder in paths]):
            raise NotFound(f"{typed!r} is neither a profile nor a folder that `tieline profile` lists.")
        folders.claims = [it for it in folders.claims if it not in gone]
    notices = [
        f"{it.folder} {folders.claim_on(it.folder) or f'belongs to the profile {DEFAULT}'} now."
        for it in gone
    ]
    for name in {it.profile for it in gone} - {it.profile for it in folders.claims} - {OFF, DEFAULT}:
        if os.path.exists((home := main.of_profile(name)).database):
            machine.stop(Arguments(home=home))
            notices.append(
                f"The node of {name} is stopped. Its mail and pairing stay in {home.path}, "
                f"and `tieline profile add {name} DIR` brings them back."
            )
    return notices


@contextmanager
def _changing(main: Home) -> Iterator[Folders]:
    main.make()
    with filelock.FileLock(main.file("profiles.lock"), timeout=launch.WAIT):
        before = Folders(main.path)
        yield (after := Folders(main.path))
        _check_on_call(main, before, after)
        if os.path.exists(before.path):
            return disk.replace(before.path, after.text())
        # No client may find the folder without its list.
        os.makedirs(draft := main.file(f"{PROFILES}.new"), 0o700, exist_ok=True)
        disk.replace(os.path.join(draft, LIST), after.text())
        return os.rename(draft, main.file(PROFILES))


def _check_on_call(main: Home, before: Folders, after: Folders) -> None:
    """The machines of one mesh would go on starting agents in a folder of another."""
    for name in {DEFAULT, *(claim.profile for claim in before.claims)} - {OFF}:
        if not os.path.exists((home := main.of_profile(name)).database):
            continue
        was_stopped = os.path.exists(home.stopped)
        projects = frame.call(Arguments(home=home), "OnCall").result["projects"]
        if was_stopped:
            machine.stop(Arguments(home=home))
        for project in projects:
            if not (folder := (project["terms"] or {}).get("folder")) or not os.path.isdir(folder):
                continue
            claim = after.claim_on(folder)
            if (claim.profile if claim else DEFAULT) != name:
                raise Conflict(
                    f"{folder} is on call in the profile {name}, which it would leave.",
                    fix=f"First run `tieline oncall remove {project['project']}` there.",
                )


def _listing(main: Home) -> Json:
    folders = Folders(main.path)
    claim = folders.claim_on(os.getcwd())
    profiles = [
        {
            "name": name,
            "folders": sorted(it.folder for it in folders.claims if it.profile == name),
            "home": main.of_profile(name).path,
            "running": bool(launch.running(main.of_profile(name))),
        }
        for name in [DEFAULT, *sorted({it.profile for it in folders.claims} - {DEFAULT, OFF})]
    ]
    off = sorted(it.folder for it in folders.claims if it.profile == OFF)
    return {"here": claim.profile if claim else Home.given().profile, "profiles": profiles, "off": off}


def _table(listing: Json) -> list[str]:
    rows = [["PROFILE", "FOLDER"]]
    rows += [[one["name"], folder] for one in listing["profiles"] for folder in one["folders"]]
    rows += [*([OFF, folder] for folder in listing["off"]), [DEFAULT, "any other"]]
    return [*columns.aligned(rows), f"This folder {Claim(listing['here'], 0, '')}."]


def _is_under(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == folder
