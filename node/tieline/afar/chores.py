"""What a node has a client do with the client's files and repositories. Arguments and results are JSON."""

import base64
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tieline import tool_files
from tieline.errors import Invalid
from tieline.git import checkout, packing, unpacking
from tieline.git.program import Git
from tieline.home import Home
from tieline_proto.events_pb2 import Commits

Lack = tuple[list[str], list[str], bool]  # What a MissingBase is made of.


@dataclass
class Chores:
    given: Path  # Holds the bytes that came with the chore.
    scratch: Path
    to_send: str = ""  # The file that goes back with its result.

    def read(self, path: str) -> None:
        if not os.path.isfile(path):
            raise Invalid(f"Cannot attach {path}: it is no regular file. Check the path.")
        self.to_send = path

    def write(self, folder: str, name: str) -> str:
        """Never over a file."""
        os.makedirs(folder, exist_ok=True)
        first = Path(folder, os.path.basename(name))
        paths = (first.with_stem(f"{first.stem}-{number}") if number else first for number in count())
        path = next(path for path in paths if not os.path.lexists(path))
        with self.given.open("rb") as source, path.open("xb") as target:
            shutil.copyfileobj(source, target)
        return str(path)

    def attachable(self, folder: str, names: list[str]) -> tuple[list[str], bool]:
        return tool_files.attachments(Path(os.path.realpath(folder or ".")), names)

    def saving_folder(self, entry: str) -> str:
        (home := Home()).make()
        return tool_files.folder_for(home, entry)

    def made_inert(self, path: str) -> str:
        return tool_files.made_inert(path)

    def pack(
        self, folder: str, ref: str, samples: list[list[str]], earlier: list[str], most: int, generous: bool
    ) -> tuple[str, list[str]]:
        recipients = [packing.Recipient(sample) for sample in samples]
        packed = packing.pack(
            folder or os.getcwd(),
            ref,
            recipients,
            self.scratch,
            earlier=earlier,
            most=most,
            generous=generous,
        )
        self.to_send = str(self.scratch) if self.scratch.exists() else ""
        return base64.b64encode(packed.commits.SerializeToString()).decode(), packed.uncommitted[:1_000]

    def locate(self, folder: str) -> tuple[str, str]:
        place = checkout.require(folder or os.getcwd())
        return place.top, place.common

    def is_whole(self, top: str, commit: str) -> bool:
        return unpacking.is_whole(Git(top), commit)

    def check_bases(self, top: str, told: str) -> Lack | None:
        commits = Commits.FromString(base64.b64decode(told))
        return _lack(lambda: unpacking.check_bases(Git(top), commits, commits.bases))

    def unpack(self, top: str, told: str) -> Lack | None:
        return _lack(
            lambda: unpacking.unpack(Git(top), Commits.FromString(base64.b64decode(told)), self.given)
        )

    def keep(self, top: str, ref: str, commit: str) -> None:
        unpacking.keep(Git(top), ref, commit)


def _lack(work: Callable[[], None]) -> Lack | None:
    try:
        work()
    except unpacking.MissingBase as lack:
        return list(lack.missing), list(lack.has), lack.is_shallow
    return None
