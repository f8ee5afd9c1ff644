"""The files that tools send and save, under the rules of `rules/files.py`."""

import os
from pathlib import Path

from tieline import disk, limits
from tieline.errors import Forbidden, Unavailable
from tieline.git.files import standing
from tieline.home import Home
from tieline.rules import files

_STEP = "If your user wants it sent, use the tieline command."


def attachments(folder: Path, names: list[str]) -> tuple[list[str], bool]:
    """Their whole paths, and whether they must be kept from guests. It runs git, so give it a thread."""
    paths, no_guests = [], False
    for name in names[: limits.ATTACHMENTS + 1]:  # The send refuses one too many.
        path = Path(os.path.realpath(folder / os.path.expanduser(name))) if name.isprintable() else None
        if path is None or folder not in path.parents:
            raise Forbidden(f"{name!r} is outside your working folder. {_STEP}")
        in_git = standing(str(path))
        # A link is judged by its own name too.
        for parts in (path.relative_to(folder).parts, Path(name).parts[-1:]):
            if fault := files.attach_fault(parts, in_git):
                raise Forbidden(f"{name!r} {fault}. {_STEP}")
        paths.append(str(path))
        no_guests |= not files.guests_may_read(in_git)
    return paths, no_guests


def folder_for(home: Home, entry: str) -> str:
    """Outside the project, where no tool of it looks. The state folder may itself lie in a repository."""
    saved = Path(home.saved)
    try:
        saved.mkdir(exist_ok=True)
        disk.replace(saved / ".gitignore", b"*\n")
    except OSError as error:
        raise Unavailable(f"Cannot save into {saved}: {error.strerror}. Mend that and try again.") from error
    return str(saved / entry)


def made_inert(path: str) -> str:
    file = Path(path)
    return str(file.rename(file.with_name(files.inert(file.name))))
