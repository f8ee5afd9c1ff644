"""A copy of the state that is consistent although the node goes on running."""

import asyncio
import os
import tarfile
import tempfile

import apsw

from tieline.errors import Conflict, Invalid, Unavailable
from tieline.home import Home
from tieline.store.database import Store
from tieline.store.file import copy
from tieline_proto import node_pb2 as api


async def write(home: Home, store: Store, request: api.BackupRequest) -> api.BackedUp:
    """A tar archive of the database and the settings. It holds the device's keys, so it is private."""
    if not os.path.isabs(request.file):
        raise Invalid(f"The backup {request.file!r} is not an absolute path. Give a whole path.")
    if os.path.lexists(request.file):
        raise Conflict(f"{request.file} exists, and a backup overwrites nothing. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(prefix=".tieline-", dir=os.path.dirname(request.file)) as folder:
            database, archive = os.path.join(folder, "database"), os.path.join(folder, "archive")
            await copy(store, database)
            os.chmod(database, 0o600)
            await asyncio.to_thread(_pack, archive, {home.database: database, home.config: home.config})
            os.rename(archive, request.file)
    except (OSError, ValueError, apsw.Error) as error:
        cause = getattr(error, "strerror", error)
        raise Unavailable(f"Cannot write {request.file}: {cause}. Choose another place.") from error
    return api.BackedUp(file=request.file, bytes=os.path.getsize(request.file))


def _pack(path: str, sources: dict[str, str]) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            for name, source in sources.items():
                if os.path.exists(source):
                    archive.add(source, os.path.basename(name))
        file.flush()
        os.fsync(file.fileno())
