"""This installation as an archive: tieline's own files, and the libraries that it runs on."""

import hashlib
import tarfile
from collections.abc import Mapping
from importlib import metadata, resources
from io import BytesIO
from pathlib import Path
from typing import IO

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tieline import version
from tieline.cli.box import remote

Files = dict[str, Path | bytes]  # By their names in the archive.

_PACKAGES = ("tieline", "tieline_relay", "tieline_proto")


def code() -> Files:
    """With enough metadata that the box can pass it on in its turn."""
    head = ["Metadata-Version: 2.1", "Name: tieline", f"Version: {version.__version__}"]
    lines = [*head, *(f"Requires-Dist: {requirement}" for requirement in requirements()), ""]
    files: Files = {f"code/tieline-{version.__version__}.dist-info/METADATA": "\n".join(lines).encode()}
    for package in _PACKAGES:
        files |= _tree(Path(str(resources.files(package))), "code")
    return files


def requirements() -> list[str]:
    """What tieline needs with no extra. They never name tieline itself."""
    return [line for line in metadata.requires("tieline") or () if "extra ==" not in line]


def libraries() -> Files:
    """Empty if any of them does not list its files, as one of the system's may not."""
    files: Files = {}
    todo, seen = [(Requirement(line), "") for line in requirements()], set[tuple[str, str]]()
    while todo:
        needed, for_extra = todo.pop()
        if needed.marker and not needed.marker.evaluate({"extra": for_extra}):
            continue
        for extra in ("", *needed.extras):
            if (key := (canonicalize_name(needed.name), extra)) in seen:
                continue
            seen.add(key)
            try:
                found = metadata.distribution(needed.name)
            except metadata.PackageNotFoundError:
                return {}
            if not (listed := found.files):
                return {}
            todo += [(Requirement(line), extra) for line in found.requires or ()]
            for file in listed:
                if not {"..", "bin", "__pycache__"} & {file.parts[0], file.parent.name}:
                    files[f"libraries/{file}"] = Path(str(file.locate()))
    return files


def pip() -> Files:
    found = remote.find_pip()
    return {} if not found else _tree(found, "pip") if found.is_dir() else {f"pip/{found.name}": found}


def digest(files: Mapping[str, Path | bytes]) -> str:
    total = hashlib.sha256()
    for name, file in sorted(files.items()):
        total.update(name.encode() + hashlib.sha256(_read(file)).digest())
    return total.hexdigest()


def write(files: Files, target: IO[bytes]) -> None:
    with tarfile.open(fileobj=target, mode="w:gz", compresslevel=1) as archive:
        for name, file in files.items():
            if isinstance(file, bytes) or file.is_file():
                member, data = tarfile.TarInfo(name), _read(file)
                member.size, member.mtime = (
                    len(data),
                    1 if isinstance(file, bytes) else int(file.stat().st_mtime),
                )
                archive.addfile(member, BytesIO(data))


def _tree(folder: Path, into: str) -> Files:
    found = (file for file in folder.rglob("*") if file.is_file() and file.parent.name != "__pycache__")
    return {f"{into}/{file.relative_to(folder.parent)}": file for file in found}


def _read(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()
