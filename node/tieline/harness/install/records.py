"""What an install keeps in the state folder: copies of the user's files, and how each stood before it.

A copy may hold keys, so none lies where git, or a tool that syncs dotfiles, would pick it up.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tieline import disk
from tieline.home import Home


@dataclass(frozen=True)
class Record:
    original: bytes | None  # The file with nothing of tieline's in it, or None if there was none.
    installed: str  # The checksum of the file as the last install left it.
    folders: tuple[str, ...]  # Those that were made for it.


def checksum(data: bytes | None) -> str:
    return hashlib.sha256(data or b"").hexdigest()


def recall(path: Path) -> Record | None:
    try:
        kept = json.loads((_folder(path) / "record.json").read_bytes())
        original = None if kept["original"] is None else kept["original"].encode()
        return Record(original, kept["installed"], tuple(kept["folders"]))
    except (OSError, ValueError, LookupError):
        return None


def paths() -> list[Path]:
    """The files that an install has changed, and no uninstall since."""
    found = []
    for record in Path(Home.given().main, "settings").glob("*/record.json"):
        with suppress(OSError, ValueError, LookupError):
            found.append(Path(json.loads(record.read_bytes())["path"]))
    return found


def keep(path: Path, record: Record) -> None:
    kept = {
        "path": str(path),
        "original": None if record.original is None else record.original.decode(),
        "installed": record.installed,
        "folders": record.folders,
    }
    disk.replace(_made(path) / "record.json", json.dumps(kept).encode())


def forget(path: Path) -> None:
    (_folder(path) / "record.json").unlink(missing_ok=True)


def copy(path: Path, data: bytes) -> Path:
    folder = _made(path)
    names = (folder / f"copy-{number}" for number in count(1))
    name = next(name for name in names if not name.exists() or name.read_bytes() == data)
    disk.replace(name, data)
    return name


def gather_copies(path: Path) -> None:
    """Release 0.1.0 left its copies beside the file."""
    for left in sorted(path.parent.glob(f"{path.name}.tieline-[0-9]*.bak")):
        copy(path, left.read_bytes())
        left.unlink()


def _folder(path: Path) -> Path:
    real = os.path.realpath(path)
    name = f"{os.path.basename(real).lstrip('.')[:100]}-{checksum(os.fsencode(real))[:12]}"
    return Path(Home.given().main, "settings") / name


def _made(path: Path) -> Path:
    Home(Home.given().main).make()
    _folder(path).mkdir(0o700, parents=True, exist_ok=True)
    return _folder(path)
