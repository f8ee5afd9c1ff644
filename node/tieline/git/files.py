"""What git makes of a file in a working folder."""

import os

from tieline import limits
from tieline.errors import Unavailable
from tieline.git.program import Git
from tieline.rules.files import InGit


def standing(path: str) -> InGit:
    folder, name = os.path.split(path)
    try:
        if Git(folder, {"GIT_LITERAL_PATHSPECS": "1"}, limits.GIT_GLANCE).maybe("ls-files", "--", name):
            return "tracked"
        git = Git(folder, {"GIT_LITERAL_PATHSPECS": "0"}, limits.GIT_GLANCE)
        return "ignored" if git.maybe("check-ignore", "--", f"./{name}") else "neither"
    except Unavailable:
        return "ignored"  # Of the three, it lets the least out.
