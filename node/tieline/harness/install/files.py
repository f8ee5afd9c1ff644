"""The two kinds of file that an install touches. None stands for a file that does not exist."""

import codecs
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from types import ModuleType
from typing import Any

from tomlkit.exceptions import TOMLKitError

from tieline.errors import Invalid, TielineError, Unavailable
from tieline.harness.install import jsonc, toml
from tieline.harness.install.additions import Addition, Table, lookup

_STAMP = "`tieline install` writes this file, and keeps it once it is edited. Checksum:"
_COMMENTS = {".md": "<!-- {} -->", ".js": "// {}", ".mjs": "// {}", ".toml": "# {}"}
_UNSTAMPED = ("06065c27e524", "3381ac575457")  # The checksums of the skill and the plugin of release 0.1.0.


def packaged(name: str) -> str:
    return resources.files("tieline.harness").joinpath("data", name).read_text(encoding="utf-8")


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unavailable(f"Cannot read {path}: {error.strerror}.", fix="Mend that, and try again.") from None


def settings(path: Path) -> Table:
    """What a file holds, for a look. One that cannot be read holds nothing, for a harness as for us."""
    try:
        return SettingsFile(path, "", []).parse(read(path))
    except TielineError:
        return {}


@dataclass(frozen=True)
class OwnFile:
    """A file that is wholly ours, until its user edits it."""

    path: Path
    purpose: str
    text: str
    is_needed: bool = False  # It puts the harness on the bus, so `uninstall` takes it even if it was edited.
    is_incidental = False

    def installed(self, data: bytes | None) -> bytes | None:
        stamp = _COMMENTS[self.path.suffix].format(f"{_STAMP} {_checksum(self.text)}")
        text = f"{self.text}\n{stamp}\n"
        return data if data is not None and (_plain(data) == text or self.is_edited(data)) else text.encode()

    def uninstalled(self, data: bytes | None) -> bytes | None:
        is_from_ours = data and b"`tieline install` writes this file" in data
        return data if self.is_edited(data) and not (self.is_needed and is_from_ours) else None

    def excerpt(self, data: bytes | None) -> str:
        return (self.installed(None) or b"").decode().strip()

    def is_edited(self, data: bytes | None) -> bool:
        if data is None:
            return False
        text = _plain(data)
        body, _, last = text.removesuffix("\n").rpartition("\n")
        if f"{_STAMP} {_checksum(body)}" in last:
            return False
        return _checksum(re.sub(r"(?m)^const PROGRAM .*\n", "", text)) not in _UNSTAMPED


def _plain(data: bytes) -> str:
    """git and editors change line ends, and that is no edit."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip() + "\n"


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class SettingsFile:
    """A file of the user's, in TOML or in JSON with comments."""

    path: Path
    purpose: str
    additions: Sequence[Addition]
    is_incidental: bool = False  # It holds nothing of this install, and is only kept in step with it.

    def parse(self, data: bytes | None) -> Table:
        with self._parsing():
            held = self._syntax.loads((data or b"").decode("utf-8-sig"))
            if not isinstance(held, dict):
                raise ValueError("it should hold a table of settings")
            return held

    def installed(self, data: bytes | None) -> bytes | None:
        return self._changed(data, self._add, {})

    def uninstalled(self, data: bytes | None, original: bytes | None = None) -> bytes | None:
        """`original` is the file before the install: empty if there was none, None if that is not known."""
        known = None if original is None else self.parse(original)

        def remove(held: Table) -> None:
            for addition in self.additions:
                addition.remove(held, known)

        left = self._changed(data, remove, known or {})
        is_empty = left != data and (left or b"").decode("utf-8-sig").strip() in ("", "{}")
        return None if is_empty and not original else left

    def means_the_same(self, one: bytes | None, other: bytes | None) -> bool:
        return _meaning(self.parse(one)) == _meaning(self.parse(other))

    def works(self, data: bytes | None) -> bool:
        with self._parsing():
            return all(addition.works(self.parse(data)) for addition in self.additions)

    def excerpt(self, data: bytes | None) -> str:
        """What an install adds, in the file's syntax. Built anew, it holds no word of the user's."""
        held, ours = self.parse(data), Table()
        for addition in self.additions:
            before = _meaning(held)
            addition.add(held)
            if _meaning(held) != before:
                addition.add(ours)
        return str(self._syntax.dumps(ours)).strip() if ours else ""

    @property
    def _syntax(self) -> ModuleType:
        return toml if self.path.suffix == ".toml" else jsonc

    def _add(self, held: Table) -> None:
        for addition in self.additions:
            addition.add(held)

    def _changed(self, data: bytes | None, change: Callable[[Table], None], original: Table) -> bytes | None:
        before = self.parse(data)
        with self._parsing():
            change(wanted := self.parse(data))
            _drop_emptied(wanted, before, original)
            if _meaning(wanted) == _meaning(before):
                return data
        encoding = "utf-8-sig" if (data or b"").startswith(codecs.BOM_UTF8) else "utf-8"
        try:
            changed: bytes = self._syntax.rewrite((data or b"").decode(encoding), wanted).encode(encoding)
            if _meaning(self.parse(changed)) == _meaning(wanted):
                return changed
        except (ValueError, LookupError, TOMLKitError, Invalid):
            pass
        raise Uneditable(
            f"{self.path} is laid out in a way that tieline cannot change safely.", [(self, data)]
        )

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise Invalid(f"{self.path} is not UTF-8.", fix="Save it as UTF-8, and try again.") from None
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise Invalid(f"Cannot parse {self.path}: {error}.", fix="Mend it, and try again.") from None


class Uneditable(Unavailable):
    """A sound file that cannot be changed from here. Its user can still change it by hand."""

    def __init__(self, cause: str, files: Sequence[tuple[SettingsFile | OwnFile, bytes | None]] = ()) -> None:
        super().__init__(cause)
        self.files = files  # Each with what it holds now.


def _meaning(held: Table) -> str:
    """As text, where NaN equals itself and true is not 1."""
    return json.dumps(held, sort_keys=True, default=str)


def _drop_emptied(table: Table, before: Any, original: Any) -> None:
    """A table or list goes with its last item, unless it was there before tieline."""
    for key, value in list(table.items()):
        if isinstance(value, dict):
            _drop_emptied(value, lookup(before, key), lookup(original, key))
        if value in ({}, []) and lookup(before, key) and lookup(original, key) is None:
            del table[key]
