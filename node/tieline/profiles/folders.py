"""The list of folders that belong to a profile or are off the bus, and which of them holds a given one."""

import os

from tieline.errors import Unavailable
from tieline.profiles import LIST, PROFILES

OFF = "off"  # Stands in the place of a profile's name.


class Claim:
    """A folder and all under it. Its inode shows it again if it is moved."""

    def __init__(self, profile: str, inode: int, folder: str) -> None:
        self.profile, self.inode, self.folder = profile, inode, folder

    def __str__(self) -> str:
        return "is kept off the bus" if self.profile == OFF else f"belongs to the profile {self.profile}"

    def command(self, folder: str) -> str:
        """What claims another folder in the same way."""
        return f"`tieline profile {OFF if self.profile == OFF else f'add {self.profile}'} {folder}`"


class Folders:
    def __init__(self, main: str) -> None:
        """A list that cannot be read stops everything, as nothing then says where a folder belongs."""
        self._states = os.path.join(main, PROFILES)
        self.path = os.path.join(self._states, LIST)
        self.claims: list[Claim] = []
        fix = "Mend it or put it back: each line is PROFILE INODE FOLDER, and 0 will do for the inode."
        try:
            with open(self.path, "rb") as file:
                lines = file.read().removeprefix(b"\xef\xbb\xbf").splitlines()
        except OSError as error:
            if not os.path.lexists(self._states):
                return
            raise Unavailable(f"Cannot read {self.path}: {error.strerror}.", fix=fix) from None
        for number, line in enumerate(lines, 1):
            match os.fsdecode(line).split(None, 2):
                case []:
                    pass
                case [name, inode, folder] if _is_sound(name, inode, folder):
                    self.claims.append(Claim(name, int(inode), os.path.normpath(folder)))
                case _:
                    raise Unavailable(f"Line {number} of {self.path} is malformed.", fix=fix)

    def text(self) -> bytes:
        return os.fsencode("".join(f"{it.profile} {it.inode} {it.folder}\n" for it in self.claims))

    def claim_on(self, folder: str) -> Claim | None:
        """The nearest claim above it. A git worktree that lies under none goes with its repository."""
        line = _upwards(folder)
        for above in line:
            if os.path.dirname(above) == self._states:
                return Claim(os.path.basename(above), 0, above)
        return self._nearest(line) or self._nearest(_upwards(_repository_of(line)))

    def _nearest(self, line: list[str]) -> Claim | None:
        """Folders are compared as files, so that links and the case of a name cannot hide a claim."""
        claimed = [(claim, _identity(claim.folder)) for claim in self.claims]
        for above in line:
            found = _identity(above)
            for claim, identity in claimed:
                if claim.folder == above or (found and identity == found):
                    return claim
            for claim, identity in claimed:
                if found and not identity and found[1] == claim.inode:
                    raise Unavailable(
                        f"{above} seems to have been {claim.folder}, which {claim}.",
                        fix=f"Run {claim.command(above)}, or else `tieline profile remove {claim.folder}`.",
                    )
        return None


def _is_sound(name: str, inode: str, folder: str) -> bool:
    is_name = "/" not in name and not name.startswith(".")
    return (
        is_name
        and inode.isdecimal()
        and len(inode) < 30
        and os.path.isabs(folder)
        and "\0" not in name + folder
    )


def _upwards(folder: str) -> list[str]:
    line = [folder] if folder else []
    while line and os.path.dirname(line[-1]) != line[-1]:
        line.append(os.path.dirname(line[-1]))
    return line


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        found = os.stat(folder)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def _repository_of(line: list[str]) -> str:
    for above in line:
        if os.path.isfile(pointer := os.path.join(above, ".git")):
            try:
                with open(pointer, "rb") as file:
                    named = os.fsdecode(file.readline(8_192).strip().removeprefix(b"gitdir: "))
                return os.path.realpath(os.path.join(above, named))
            except (OSError, ValueError):
                pass
    return ""
