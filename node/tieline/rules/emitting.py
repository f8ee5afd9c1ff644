"""Who may emit what. Each check gives the reason to set an event aside, or None."""

import math
from collections.abc import Sequence

from tieline import limits
from tieline.errors import TielineError
from tieline.rules import calls, choices, commits, dialogs, entries, names, roles, tasks, text, waking
from tieline.rules.roles import Party
from tieline_proto.events_pb2 import Attachment, Entry, Event, Mark

EVENT_VERSION = 1
MARKS = 1_000  # In one event.
MARK_STATES = frozenset(
    {
        "delivered",
        "spared",
        "woken",
        "read",
        "working",
        "inherited",
        "halted",
        "undeliverable",
        "erased",
        "wave",
        "passed",
    }
)

_CORRESPONDENTS = frozenset({"admin", "member", "guest"})
MAY_EMIT = {
    "entry": _CORRESPONDENTS,
    "withdrawal": _CORRESPONDENTS,
    "copies": _CORRESPONDENTS,
    "marks": _CORRESPONDENTS,
    "chunk": _CORRESPONDENTS,
    "lack": _CORRESPONDENTS,
    "rest": _CORRESPONDENTS,
    "want": _CORRESPONDENTS,
    "told": _CORRESPONDENTS - {"guest"},
    "set_aside": _CORRESPONDENTS,
    "dialog": frozenset({"admin", "member"}),
    "errand": frozenset({"admin", "member"}),
    "note": frozenset[str](),
}
_DIGEST_BYTES = 32


def event_fault(event: Event, author: Party) -> str | None:
    kind = event.WhichOneof("body")
    if kind is None or event.version > EVENT_VERSION:
        return "it is of a kind that this version does not know; upgrade tieline on the recipient"
    if author.role not in MAY_EMIT[kind]:
        return f"a {author.role} may not send a {kind}"
    if not names.is_entry_id(event.id) or not 0 <= event.at < entries.LAST_SECOND:
        return "its id or time is malformed"
    if len(event.salt) > limits.NAME:
        return "it has too long a salt"
    return None if kind == "entry" else _body_fault(kind, event)


def _body_fault(kind: str, event: Event) -> str | None:
    about = (
        event.withdrawal.entry
        or event.copies.entry
        or event.set_aside.event
        or event.want.entry
        or event.chunk.entry
    )
    if about and not names.is_entry_id(about):
        return "the id that it names is malformed"
    if event.withdrawal.room and not names.is_name(event.withdrawal.room):
        return "the room that it names is malformed"
    if kind == "lack" and not commits.is_sound_lack(event.lack):
        return "the commits that it names are malformed, or too many"
    if kind == "rest" and not (commits.is_sound_rest(event.rest) and _are_sound(event.rest.parts)):
        return "its bundle or its refusal is malformed"
    if len(event.told.keys) > 2 * MARKS or any(len(key) > limits.LINE for key in event.told.keys):
        return "it names too many items, or too long a one"
    if len(event.chunk.data) > limits.CHUNK:
        return "its chunk is too large"
    if len(event.marks.marks) > MARKS:
        return "it has too many marks"
    return next(filter(None, map(_mark_fault, event.marks.marks)), None) or dialogs.event_fault(event)


def entry_fault(entry: Entry, author: Party, reader: Party) -> str | None:
    if not roles.shared(entry.room, author, reader):
        return "it is outside the rooms that the guest's token names"
    if author.is_guest and entry.call.step:
        return "a guest may not call"
    if entry.type not in entries.TYPES or entry.hush not in waking.HUSHES:
        return "its type is not known to this version"
    if entry.call.step and (entry.call.step not in calls.STEPS or entry.room):
        return "its call step is not known to this version"
    if not _is_well_formed(entry):
        return "a name, id or number in it is malformed"
    try:
        if entry.text or not entry.call.step:
            text.check(entry.text, entry.tldr)
    except TielineError as error:
        return str(error)
    return None


def _is_well_formed(entry: Entry) -> bool:
    return (
        names.is_seat(entry.seat)
        and (names.is_name(entry.room) if entry.room else bool(entry.to))
        and len(entry.to) <= limits.ADDRESSEES
        and all(names.is_addressable(to.seat) for to in entry.to)
        and all(names.is_name(to.device) for to in entry.to if to.device)
        and len(entry.call.subject) <= limits.LINE
        and len(entry.tldr) <= limits.TLDR
        and all(names.is_entry_id(other) for other in (entry.re, entry.thread, entry.replaces) if other)
        and (entry.call.step != "ring" or _rings_one_seat(entry))
        and 0 <= entry.rank <= entries.LAST_RANK
        and 0 <= entry.lifetime <= limits.LONGEST_DURATION
        and len(entry.chain) <= limits.CHAIN
        and all(math.isfinite(age) and age >= 0 for age in entry.chain)
        and _are_sound(entry.attachments)
        and commits.is_well_formed(entry)
        and tasks.is_well_formed(entry)
        and choices.is_well_formed(entry)
    )


def _are_sound(files: Sequence[Attachment]) -> bool:
    return len(files) <= limits.ATTACHMENTS and all(
        file.size <= limits.ATTACHMENT
        and len(file.name) <= limits.LINE
        and len(file.chunks) == math.ceil(file.size / limits.CHUNK)
        and all(len(digest) == _DIGEST_BYTES for digest in file.chunks)
        for file in files
    )


def _rings_one_seat(entry: Entry) -> bool:
    return len(entry.to) == 1 and names.is_seat(entry.to[0].seat) and not entry.thread


def _mark_fault(mark: Mark) -> str | None:
    if mark.state not in MARK_STATES:
        return "its mark is not known to this version"
    if not (names.is_entry_id(mark.entry) and names.is_addressable(mark.seat)):
        return "a name or id in it is malformed"
    return "its note is too long" if len(mark.note) > limits.LINE or len(mark.wake) > limits.NAME else None
