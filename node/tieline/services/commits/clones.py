"""The repository that `fetch` brings commits into. It may be out of the node's sight."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tieline.git import checkout, unpacking
from tieline.git.program import Git
from tieline_proto.events_pb2 import Commits

CLONE = "clone"  # Under this name a door leaves another `Clone` in a request's `Once`.


class Clone(Protocol):
    """But for `locate`, each method is the function of its name in `git/unpacking.py`."""

    async def locate(self, folder: str) -> str:
        """Comes first. Gives a name that all the repository's worktrees share."""

    async def is_whole(self, commit: str) -> bool: ...

    async def check_bases(self, told: Commits) -> None: ...

    async def unpack(self, told: Commits, bundle: Path) -> None: ...

    async def keep(self, ref: str, commit: str) -> None: ...


@dataclass
class CloneHere:
    _git: Git = field(init=False)

    async def locate(self, folder: str) -> str:
        place = await asyncio.to_thread(checkout.require, folder)
        self._git = Git(place.top)
        return place.common

    async def is_whole(self, commit: str) -> bool:
        return await asyncio.to_thread(unpacking.is_whole, self._git, commit)

    async def check_bases(self, told: Commits) -> None:
        await asyncio.to_thread(unpacking.check_bases, self._git, told, told.bases)

    async def unpack(self, told: Commits, bundle: Path) -> None:
        await asyncio.to_thread(unpacking.unpack, self._git, told, bundle)

    async def keep(self, ref: str, commit: str) -> None:
        await asyncio.to_thread(unpacking.keep, self._git, ref, commit)
