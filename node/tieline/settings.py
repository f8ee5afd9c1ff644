"""What a user may change: `config.toml`, and over it `TIELINE_<SETTING>` as the node found it at start."""

import difflib
import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from tieline import durations, limits
from tieline.errors import Invalid, Unavailable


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
    triage: str = "off"
    triage_model: str = "Xenova/all-MiniLM-L6-v2"
    triage_command: tuple[str, ...] = ()
    triage_timeout: float = 10.0


_DEFAULTS = {field.name: field.default for field in fields(Settings)}
_RANGES = {"http_port": (0, 65_535), "send_refill": (1, 10**9), "loop_limit": (0, limits.CHAIN)}
_LONGEST = 100_000  # Characters in the file.
_SWITCH = {"true": True, "on": True, "yes": True, "1": True}
_SWITCH |= {"false": False, "off": False, "no": False, "0": False}


def load(path: str, environ: Mapping[str, str]) -> Settings:
    chosen = {}
    for key, value in _read(path).items():
        name = _name(key)
        if name not in _DEFAULTS:
            near = difflib.get_close_matches(name[: limits.NAME], _DEFAULTS, 1)
            step = f"Did you mean {near[0]}?" if near else "Remove it."
            raise Invalid(f"{path} has an unknown setting {key[: limits.NAME]!r}. {step}")
        if name in chosen:
            raise Invalid(f"{path} sets {name} twice. Remove one.")
        chosen[name] = _convert(name, value, f"{name} in {path}")
    for name in _DEFAULTS:
        variable = f"TIELINE_{name.upper()}"
        # TIELINE_ROOMS belongs to each session, not to whichever one started the node.
        if name != "rooms" and environ.get(variable, "").strip():
            chosen[name] = _convert(name, environ[variable], variable)
    return Settings(**chosen)


def remember(path: str, changes: Mapping[str, object]) -> None:
    """Writes settings into the file, and keeps all else that it holds."""
    import tomlkit

    keys = {_name(key): key for key in _read(path)}
    document = tomlkit.parse(_text(path))
    for name, value in changes.items():
        document[keys.get(name, name)] = list(value) if isinstance(value, tuple) else value
    target = os.path.realpath(path)
    try:
        with open(f"{target}.new", "w", encoding="utf-8") as file:
            file.write(tomlkit.dumps(document))
            file.flush()
            os.fsync(file.fileno())
        os.replace(f"{target}.new", target)
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}. Mend that and try again.") from error


def _name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _text(path: str) -> str:
    if not os.path.exists(path):
        return ""
    with open(path, encoding="utf-8-sig") as file:
        if len(text := file.read(_LONGEST + 1)) > _LONGEST:
            raise Invalid(f"{path} is past the limit of {_LONGEST:,} characters. Mend the file or remove it.")
    return text


def _read(path: str) -> dict[str, Any]:
    try:
        found = tomllib.loads(text := _text(path))
        repr(found)  # Fails on a number that is too long to be shown.
        return found
    except UnicodeDecodeError as error:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        # The line is shown as Python writes it, which brings out a no-break space.
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
        raise Invalid(f"Cannot read {path}: {error!s:.200} in {line!r:.200}. Mend that line.") from error
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"Cannot read {path}: {error}. Mend the file or remove it.") from error


def _convert(name: str, value: object, place: str) -> Any:
    default, text = _DEFAULTS[name], str(value).strip()
    if any("\0" in str(item) for item in (value if isinstance(value, list) else [value])):
        wanted = "text with no NUL in it"
    elif isinstance(default, bool):
        if text.lower() in _SWITCH:
            return _SWITCH[text.lower()]
        wanted = "true or false"
    elif isinstance(default, int):
        least, most = _RANGES.get(name, (0, 10**9))
        if text.isdecimal() and len(text) < 12 and least <= int(text) <= most:
            return int(text)
        wanted = f"a whole number from {least} to {most}"
    elif isinstance(default, float):
        try:
            if seconds := durations.parse(text):
                return seconds
        except Invalid:
            pass
        wanted = 'a duration above 0, such as "90s"'
    elif isinstance(default, tuple):
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return tuple(value)
        if isinstance(value, str) and name != "triage_command":
            return tuple(item.strip() for item in text.split(",") if item.strip())
        try:
            if isinstance(value, str):
                return tuple(shlex.split(text))
        except ValueError:
            pass
        wanted = "a list of strings"
    elif name == "triage":
        if text.lower() in ("off", "local", "command"):
            return text.lower()
        wanted = '"off", "local" or "command"'
    elif isinstance(value, str):
        return text
    else:
        wanted = "a string"
    raise Invalid(f"{place} is {value!r:.200}. Make it {wanted}.")
