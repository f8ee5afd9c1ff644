"""Which profile a client uses. Its folder decides, and where anything else disagrees it uses none."""

import os

from tieline.errors import Forbidden, Unavailable
from tieline.harnesses import RUN_VARIABLE
from tieline.profiles import DEFAULT, sessions
from tieline.profiles.folders import OFF, Claim, Folders


class OffTheBus(Forbidden):
    """The folder is kept off the bus, as its owner wants."""


def choose(main: str, named: str, folder: str) -> str:
    """The profile's name. `named` is the one that the environment names, within the state folder `main`."""
    folders = Folders(main)
    claim = folders.claim_on(folder)
    if claim and claim.profile == OFF:
        raise OffTheBus(
            f"{claim.folder} {claim}.", fix=f"To end that, run `tieline profile remove {claim.folder}`."
        )
    if not claim:
        _check_way_in(folders, folder)
        _check_usual_list(main, folder)
    if named != DEFAULT or os.environ.get(RUN_VARIABLE):
        if claim and claim.profile != named:
            raise Forbidden(
                f"{claim.folder} {claim}, but TIELINE_HOME names the profile {named}.",
                fix="Run this in another folder. In a shell of your own, unset the variable.",
            )
        return named
    profile = claim.profile if claim else DEFAULT
    if folders.claims:
        for start in sessions.starts(main, folder):
            _check_session(folders.claim_on(start), start, profile)
    return profile


def _check_session(claim: Claim | None, start: str, profile: str) -> None:
    """An agent's shell wanders, and what the agent knows must not go with it."""
    if (claim.profile if claim else DEFAULT) != profile:
        whose = str(claim or f"belongs to the profile {DEFAULT}")
        raise Forbidden(
            f"This session started in {start}, which {whose}, and this folder belongs to the profile "
            f"{profile}. Nothing crosses between the two.",
            fix="Run this from where the session started.",
        )


def _check_way_in(folders: Folders, folder: str) -> None:
    """Only a shell knows that it came here through a link, so that is no ground for choosing a profile."""
    typed = os.environ.get("PWD", "")
    is_other_way = os.path.isabs(typed) and typed != folder and os.path.realpath(typed) == folder
    if is_other_way and (claim := folders.claim_on(typed)) and claim.profile != DEFAULT:
        raise Unavailable(
            f"A link leads here out of {claim.folder}, which {claim}.", fix=f"Run {claim.command(folder)}."
        )


def _check_usual_list(main: str, folder: str) -> None:
    """Neither a stray variable, nor another machine that shares the home folder, gets round the list."""
    usual = os.path.realpath(os.path.expanduser("~/.tieline"))
    if main != usual and (claim := Folders(usual).claim_on(folder)) and claim.profile != DEFAULT:
        raise Forbidden(
            f"{claim.folder} {claim} in {usual}, but the state folder in use is {main}.",
            fix=f"Unset TIELINE_HOME if it is set, or run {claim.command(claim.folder)}.",
        )


def check_file(main: str, profile: str, path: str) -> None:
    """Refuses a file that lies in a folder of another profile, or in one that is off the bus."""
    if "\0" in path or not (folders := Folders(main)).claims:
        return
    claim = folders.claim_on(os.path.dirname(os.path.realpath(path)))
    if claim and claim.profile != profile:
        raise Forbidden(f"{path} lies in {claim.folder}, which {claim}. It cannot be sent from {profile}.")
