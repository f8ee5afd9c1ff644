"""The answers that an ask may offer to the person."""

from collections.abc import Sequence

from tieline.errors import Invalid, TooLarge
from tieline.rules import entries, names, text
from tieline_proto.events_pb2 import Entry

MOST, LONGEST = 9, 100


def checked(typed: Sequence[str]) -> list[str]:
    """Blank ones are left out, as models fill in arguments that they do not mean."""
    found = list(dict.fromkeys(" ".join(choice.split()) for choice in typed if choice.strip()))
    if not _fit(found):
        raise TooLarge(
            f"An ask is limited to {MOST} choices of {LONGEST} characters. Explain them in its text."
        )
    return found


def check_offer(entry: Entry) -> None:
    if entry.choices and not _asks_a_person(entry):
        raise Invalid(
            "Choices go on a QUESTION or REQUEST to `operator`. For an agent, put them in the text."
        )


def is_well_formed(entry: Entry) -> bool:
    return not entry.choices or (_asks_a_person(entry) and _fit(entry.choices))


def numbered(choices: Sequence[str]) -> dict[str, str]:
    """Empty if a number could mean one choice by its place and another by its words."""
    found = {str(number): choice for number, choice in enumerate(choices, 1)}
    return found if found.keys().isdisjoint(choices) else {}


def meant(choices: Sequence[str], reply: str) -> str:
    """The asker gets a choice in its own words, whether it was picked by number or as it was shown."""
    ways = {text.safe(choice): choice for choice in choices} | numbered(choices)
    return ways.get(reply.strip(), reply)


def _fit(choices: Sequence[str]) -> bool:
    return len(choices) <= MOST and all(0 < len(choice) <= LONGEST for choice in choices)


def _asks_a_person(entry: Entry) -> bool:
    return entry.type in entries.ASKS and any(to.seat == names.OPERATOR for to in entry.to)
