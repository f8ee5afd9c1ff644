"""What a user may change: `config.toml`, and over it the `TIELINE_<SETTING>` variables."""

import difflib
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, get_args

import tomlkit

from tieline import disk, durations, limits
from tieline.errors import Invalid, Unavailable
from tieline.rules import names
from tieline.rules.text import several


@dataclass(frozen=True)
class Settings:
    """A float is a duration. docs/reference.md says what each setting does."""

    host: str = ""
    listen: str = ""
    addresses: tuple[str, ...] = ()
    ca_file: str = ""
    http_port: int = 0
    rooms: tuple[str, ...] = ("main",)
    share_prompts: bool = True
    send_budget: int = 30
    send_refill: int = 10
    device_budget: int = 20
    loop_limit: int = 20
    loop_window: float = 600.0
    rewake_after: float = 120.0
    busy_lapse: float = 1_800.0
    ring_timeout: float = 90.0
    silence_timeout: float = 1_800.0
    triage: Literal["off", "local", "command"] = "off"
    triage_command: tuple[str, ...] = ()
    triage_timeout: float = 10.0
    triage_wait: float = 60.0
    notify_after: float = 30.0
    page_url: str = ""


_TYPES: dict[str, Any] = {field.name: field.type for field in fields(Settings)}
_RETIRED = {"triage_model"}  # An earlier release wrote it into the file.
_RANGES = {"http_port": (0, 65_535), "send_refill": (1, 10**9), "loop_limit": (0, limits.CHAIN)}
_LONGEST = 100_000  # Characters in the file.
_LIST = tuple[str, ...]


def load(path: str, environ: Mapping[str, str]) -> Settings:
    chosen = {}
    for key, value in _read(path).unwrap().items():
        name = _name(key)
        if name in _RETIRED:
            continue
        if name not in _TYPES:
            near = difflib.get_close_matches(name[: limits.NAME], _TYPES, 1)
            fix = f"Did you mean {near[0]}?" if near else "Remove it."
            raise Invalid(f"{path} has an unknown setting {key[: limits.NAME]!r}.", fix=fix)
        if name in chosen:
            raise Invalid(f"{path} sets {name} twice.", fix="Remove one.")
        chosen[name] = _checked(name, value, f"{name} in {path}")
    for name in _TYPES:
        variable = f"TIELINE_{name.upper()}"
        # TIELINE_ROOMS belongs to each session, not to whichever one started the node.
        if name != "rooms" and environ.get(variable, "").strip():
            chosen[name] = _checked(name, environ[variable], variable)
    return Settings(**chosen)


def remember(path: str, changes: Mapping[str, object]) -> None:
    """Writes settings into the file, and keeps all else that it holds."""
    document = _read(path)
    keys = {_name(key): key for key in document}
    for name, value in changes.items():
        document[keys.get(name, name)] = list(value) if isinstance(value, tuple) else value
    try:
        disk.replace(path, tomlkit.dumps(document).encode())
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}. Mend that and try again.") from error


def _name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _read(path: str) -> tomlkit.TOMLDocument:
    if not os.path.exists(path):
        return tomlkit.document()
    try:
        with open(path, encoding="utf-8-sig") as file:
            if len(text := file.read(_LONGEST + 1)) > _LONGEST:
                raise ValueError(f"it is past the limit of {_LONGEST:,} characters")
        document = tomlkit.parse(text)
        repr(document.unwrap())  # Fails on a number that is too long to be shown.
        return document
    except UnicodeDecodeError as error:
        raise Invalid(f"{path} is not UTF-8 text.", fix="Save it as UTF-8.") from error
    except tomlkit.exceptions.ParseError as error:
        # The line is shown as Python writes it, which brings out a no-break space.
        line = text.rstrip().split("\n")[: error.line][-1]
        raise Invalid(
            f"Cannot read {path}: {error!s:.200} in {line!r:.200}.", fix="Mend that line."
        ) from error
    except (OSError, ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
        raise Invalid(
            f"Cannot read {path}: {str(error)!r:.200}.", fix="Mend the file or remove it."
        ) from error


def _checked(name: str, value: object, place: str) -> Any:
    try:
        if any("\0" in str(item) for item in (value if isinstance(value, list) else [value])):
            raise ValueError
        found = _converted(name, value.strip() if isinstance(value, str) else value)
        for room in found if name == "rooms" else ():
            names.checked(room, "room")
        return found
    except (ValueError, Invalid):
        raise Invalid(f"{place} is {value!r:.200}.", fix=f"Make it {_wanted(name)}.") from None


def _converted(name: str, value: object) -> Any:
    kind = _TYPES[name]
    if name == "page_url":
        return _site(str(value))
    if kind is str and isinstance(value, str):
        return value
    if kind is float:
        value = durations.parse(str(value))
    elif kind == _LIST and isinstance(value, str):
        value = shlex.split(value) if name.endswith("_command") else several(value)
    elif kind not in (str, _LIST):
        value = str(value).lower()

    # It adds a fifth to the node's start, which most files, holding only names, need not pay.
    from pydantic import Field, TypeAdapter

    least, most = _range(name)
    bounds = {int: Field(ge=least, le=most), float: Field(gt=0)}.get(kind)
    bounded: Any = Annotated[kind, bounds]
    return TypeAdapter(bounded).validate_python(value)


def _site(typed: str) -> str:
    """As a browser names it in `Origin`."""
    site = typed.lower().rstrip("/").removesuffix(":443")
    if site and not re.fullmatch(r"https://[a-z0-9.-]+(:\d{1,5})?", site):
        raise ValueError
    return site


def _range(name: str) -> tuple[int, int]:
    return _RANGES.get(name, (0, 10**9))


def _wanted(name: str) -> str:
    if name == "page_url":
        return 'an HTTPS address with no path, such as "https://box.example.org"'
    if choices := [f'"{choice}"' for choice in get_args(_TYPES[name]) if isinstance(choice, str)]:
        return f"{', '.join(choices[:-1])} or {choices[-1]}"
    return {
        bool: "true or false",
        int: "a whole number from {} to {}".format(*_range(name)),
        float: 'a duration above 0, such as "90s"',
        str: "a string with no NUL in it",
        _LIST: "a list of names, each with a letter or digit" if name == "rooms" else "a list of strings",
    }[_TYPES[name]]
