"""A backup: a tar archive of the database and the settings, checked when written and when read."""

import asyncio
import hashlib
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import apsw

from tieline import settings
from tieline.errors import Conflict, Invalid, TielineError, Unavailable
from tieline.home import Home
from tieline.store import file
from tieline.store.database import DAMAGE, Store
from tieline.store.migrate import migrations
from tieline_proto import node_pb2 as api

_DIGEST = "comment"  # A field of a member's header that every tar program passes over in silence.
_PIECE = 1 << 20
_OTHER_FILE = "Nothing was changed. Give a whole file that `tieline backup` wrote."


async def write(home: Home, store: Store, request: api.BackupRequest) -> api.BackedUp:
    """It is consistent although the node goes on running. It holds the device's keys, so it is private."""
    if not os.path.isabs(request.file):
        raise Invalid(f"The backup {request.file!r} is not an absolute path. Give a whole path.")
    if os.path.lexists(request.file):
        raise Conflict(f"{request.file} exists, and a backup overwrites nothing. Choose another name.")
    try:
        async with _scratch(os.path.dirname(request.file)) as folder:
            database, archive = os.path.join(folder, "database"), os.path.join(folder, "archive")
            await file.copy(store, database)
            os.chmod(database, 0o600)
            if damage := await asyncio.to_thread(file.damage, database, thorough=True):
                raise apsw.CorruptError(damage)
            await asyncio.to_thread(_pack, archive, {home.database: database, home.config: home.config})
            os.rename(archive, request.file)
    except DAMAGE as error:
        raise Unavailable(
            f"No backup was written, as the database {home.database} is damaged: {error}.",
            fix="Run `tieline restore` with an earlier backup.",
        ) from error
    except (OSError, ValueError, apsw.Error) as error:
        cause = getattr(error, "strerror", error)
        raise Unavailable(f"Cannot write {request.file}: {cause}. Choose another place.") from error
    return api.BackedUp(file=request.file, bytes=os.path.getsize(request.file))


def unpack(path: str, into: Home) -> None:
    """Makes a state folder of the archive, or refuses it if its database is not whole."""
    wanted = {os.path.basename(target): target for target in (into.database, into.config)}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and member.name in wanted:
                    _extract(archive, member, wanted[member.name])
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise Invalid(f"{path} is not a whole backup.", fix=_OTHER_FILE) from error
    if not os.path.exists(into.database):
        raise Invalid(f"{path} holds no {os.path.basename(into.database)}.", fix=_OTHER_FILE)
    if damage := file.damage(into.database, thorough=True):
        raise Invalid(f"The database in {path} is damaged: {damage}.", fix=_OTHER_FILE)
    if not (version := file.version(into.database)):
        raise Invalid(f"The database in {path} is not tieline's.", fix=_OTHER_FILE)
    if version > len(migrations()):
        raise Invalid(f"{path} was written by a newer tieline.", fix="Nothing was changed. Upgrade tieline.")


def has_sound_settings(home: Home) -> bool:
    try:
        settings.load(home.config, {})
    except TielineError:
        return False
    return True


@asynccontextmanager
async def _scratch(parent: str) -> AsyncIterator[str]:
    """Deleting a large file takes a while too."""
    folder = tempfile.mkdtemp(prefix=".tieline-", dir=parent)
    try:
        yield folder
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def _pack(path: str, sources: dict[str, str]) -> None:
    """Each piece is synced as it is written, as a commit would have to wait for one large sync."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DSYNC, 0o600), "wb", _PIECE) as target:
        with tarfile.open(fileobj=target, mode="w", dereference=True) as archive:
            for name, source in sources.items():
                if os.path.exists(source):
                    member = archive.gettarinfo(source, os.path.basename(name))
                    member.pax_headers = {_DIGEST: _digest(source)}
                    with open(source, "rb") as content:
                        archive.addfile(member, content)
        target.flush()
        os.fsync(target.fileno())


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> None:
    """SQLite's own check cannot see a changed byte inside a text, and the digest does."""
    content = archive.extractfile(member)
    assert content
    Path(path).touch(0o600)
    with open(path, "wb") as target:
        shutil.copyfileobj(content, target)
        target.flush()
        os.fsync(target.fileno())
    if (digest := member.pax_headers.get(_DIGEST)) and digest != _digest(path):
        raise tarfile.ReadError(f"{member.name} has changed")


def _digest(path: str) -> str:
    with open(path, "rb") as content:
        return "sha256 " + hashlib.file_digest(content, "sha256").hexdigest()
