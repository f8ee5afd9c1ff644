"""Every method of the Node service, by subject. A module holds its rows and their results' words."""

from google.protobuf.message import Message

from tieline.doors.methods import (
    calls,
    containers,
    machine,
    mail,
    mesh,
    oncall,
    person,
    reading,
    seats,
    tasks,
    trust,
)
from tieline.doors.text import Voice
from tieline.doors.text.entries import plain

METHODS = {
    row.name: row
    for subject in (seats, containers, mail, tasks, reading, calls, machine, mesh, trust, oncall, person)
    for row in subject.ROWS
}


def render(method: str, result: Message, voice: Voice) -> str:
    """The result's own words, if its method has any, and then its notices."""
    words = METHODS[method].words
    notices = "\n".join(map(plain, getattr(result, "notices", ())))
    parts = filter(None, (words(result, voice) if words else "", notices))
    return ("\n\n" if hasattr(result, "entries") else "\n").join(parts)
