"""Names of projects, seats, rooms and hosts, and the ids of entries.

On a device a seat is `project#id`. Three names there are not sessions: `project#` stands for the seats of
a project, `operator` for the person, and `tieline` for the node itself.
"""

import difflib
import functools
import hashlib
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from tieline import limits
from tieline.errors import Invalid

HERE = ""  # This device, wherever a device is named.
OPERATOR = "operator"
NODE = "tieline"
SHELLS = SHELL, CONTAINER_SHELL = "shell", "container-shell"

_RUN_SEAT = re.compile(r"#run-[0-9a-f]{8,16}\Z")
_JOB_SEAT = re.compile(r"#job-[0-9a-f]{8}\Z")
_ENTRY_ID = re.compile(r"[0-9a-f]{16}")
# Accents, and the marks and letters that show nothing by themselves, such as the one that follows an emoji.
_UNSEEN = re.compile(
    "[\u0300-\u036f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u20d0-\u20ff\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_LONGEST_TYPED = limits.NAME * 4  # With its accents apart and its punctuation.
_FORMS = "Write project, project#id, project@host, project@host#id or operator."


class Place(NamedTuple):
    device: str
    seat: str

    @property
    def project(self) -> "Place":
        """The address of its project on the same machine."""
        return Place(self.device, f"{project_of(self.seat)}#")


class Typed(NamedTuple):
    project: str
    host: str
    id: str


def slug(text: str) -> str:
    """The one spelling of a name: `Café App` is `cafe-app`."""
    return _slug(text[:_LONGEST_TYPED])


@functools.lru_cache(4096)
def _slug(text: str) -> str:
    plain = _UNSEEN.sub("", unicodedata.normalize("NFKD", text.casefold())).casefold()
    letters = unicodedata.normalize("NFC", plain)
    kept = "".join(c if c in "._" or unicodedata.category(c)[0] in "LNM" else " " for c in letters)
    return "-".join(kept.split()).strip(".-")


def checked(text: str, what: str) -> str:
    name = slug(text)
    if not name:
        raise Invalid(f"{text[: limits.NAME]!r} cannot name a {what}. Use letters or digits.")
    if len(name) > limits.NAME or len(text) > _LONGEST_TYPED:
        raise Invalid(f"A {what} name is limited to {limits.NAME} characters. Choose a shorter one.")
    return name


def is_name(text: str) -> bool:
    return 0 < len(text) <= limits.NAME and _slug(text) == text


def is_seat(text: str) -> bool:
    project, _, seat_id = text.partition("#")
    return text == OPERATOR or (is_name(project) and is_name(seat_id))


def is_project(seat: str) -> bool:
    return seat.endswith("#")


def run_seat(project: str, ask: str) -> str:
    return f"{project}#run-{ask}"


def first_ask(run: str) -> str:
    """The start of the id of the ask for which that seat's agent was started."""
    return run.rpartition("#run-")[2]


def is_run(seat: str) -> bool:
    """Whether it is the seat of an agent that was started for one ask, and that takes no other work."""
    return "#run-" in seat and _RUN_SEAT.search(seat) is not None


def job_seat(name: str, device: str) -> str:
    return f"{slug(name) or 'job'}#job-{device[:8]}"


def is_job(seat: str) -> bool:
    """Whether it is the seat as which the CI jobs of one secret write."""
    return "#job-" in seat and _JOB_SEAT.search(seat) is not None


def is_addressable(text: str) -> bool:
    return is_name(text[:-1]) if is_project(text) else is_seat(text)


def is_entry_id(text: str) -> bool:
    return _ENTRY_ID.fullmatch(text) is not None


def project_of(seat: str) -> str:
    return seat.partition("#")[0]


def seat_id(session: str) -> str:
    return hashlib.sha256(session.encode()).hexdigest()[:8]


def parse(text: str) -> Typed:
    found = re.fullmatch(r"([^@#]+)(?:@([^@#]+))?(?:#([^@#]+))?", text.strip())
    if not found:
        raise Invalid(f"{text[: limits.NAME * 3]!r} is not a name. {_FORMS}")
    project, host, seat = found.groups()
    return Typed(
        checked(project, "project"),
        checked(host, "host") if host else "",
        checked(seat, "seat") if seat else "",
    )


def written(seat: str, host: str = "") -> str:
    project, _, seat_id = seat.partition("#")
    return project + (f"@{host}" if host else "") + (f"#{seat_id}" if seat_id else "")


def near(typed: str, known: Iterable[str]) -> str:
    """A sentence with the closest names, or else with a few of those known."""
    names = sorted(set(known))
    if close := difflib.get_close_matches(typed, names, 3):
        return f"Did you mean {' or '.join(close)}?"
    return f"Known here: {listed(names)}." if names else "None is known here yet."


def listed(names: Iterable[str], most: int = 6) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
