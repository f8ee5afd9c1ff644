"""Files of a caller that is not on this machine, kept here for the length of one request."""

import asyncio
import hashlib
import os
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from tieline.errors import Invalid
from tieline.home import Home

_STAGED = "staged"
_NAME_BYTES = 255
_in_use = WeakValueDictionary[Path, asyncio.Lock]()


@asynccontextmanager
async def folder(home: Home, *request: str) -> AsyncIterator[Path]:
    """A repeat of a request must name the same paths as the first, so they follow from what names it."""
    name = hashlib.sha256(repr(request).encode()).hexdigest() if request else secrets.token_hex(16)
    path = Path(home.file(_STAGED), name)
    async with _in_use.setdefault(path, asyncio.Lock()):
        try:
            path.mkdir(parents=True, exist_ok=True)
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def place(within: Path, number: int, name: str) -> Path:
    """Where a file goes that must keep its name. The name is the caller's word."""
    last = os.path.basename(name)
    if last in ("", ".", "..") or not last.isprintable() or len(last.encode()) > _NAME_BYTES:
        raise Invalid(f"{name[:80]!r} cannot name an attachment. Rename the file.")
    (within / str(number)).mkdir()
    return within / str(number) / last


def clear(home: Home) -> None:
    """Of what a node left that was killed."""
    shutil.rmtree(home.file(_STAGED), ignore_errors=True)
