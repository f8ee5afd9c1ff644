"""The events and cards inside a peer's parcels."""

import hashlib

from tests.fuzz.office import IDS, NOW, ROUND, stage
from tieline.rules import calls, emitting, entries, waking
from tieline_proto.events_pb2 import Event, Presence

__all__ = ["ROUND", "draw", "stage"]

_WORDS = ("Plain words.", "a\x1b[2J\r\nb\u202e", "\n", "{0} %s")
_LEAD = {"device": "desk", "seat": "web#lead"}
_FILE = {"size": 4, "chunks": [hashlib.sha256(b"data").digest()]}
_LIKELY = {
    **dict.fromkeys(("text", "note", "reason", "subject", "focus", "doing", "busy_reason"), _WORDS),
    **dict.fromkeys(("re", "thread", "replaces"), (None,) * 6 + IDS),
    "Event.version": (1,),
    "Event.note": None,
    "Event.id": (None,) * 8 + IDS,
    "salt": (None,) * 8 + tuple("12"),
    "at": (NOW, NOW, 0.0, NOW + 1e9),
    "seat": ("api#dev", "api#dev", "api#dev", "api#new", "web#lead", "operator", "web#"),
    "type": entries.TYPES,
    "tldr": (None, *_WORDS),
    "room": ("main", "main", None, "new"),
    "to": (
        *(
            [_LEAD],
            [_LEAD],
            None,
            [_LEAD, _LEAD],
            [{"device": "desk", "seat": "web#"}],
            [{"seat": "api#dev"}],
        ),
        *([{"device": "desk", "seat": "operator"}], [_LEAD, {"device": "\x1b[2J", "seat": "a#b"}]),
        [{"device": "desk", "seat": "no#body"}],
    ),
    "device": ("desk", "box", ""),
    "rank": (int(NOW * 1e6), 0, 2 * 10**17 - 1),
    "lifetime": (None, None, 5.0, 1e-9),
    "attachments": (None, None, *([{"name": name, **_FILE}] for name in ("a", "../\x1b", "", "a.\0", " . "))),
    "data": (b"data",),
    "hush": (None, None, *sorted(waking.HUSHES)),
    "chain": (None, [1.0] * 30, [3e38]),
    "call": (None,),
    "step": tuple(calls.STEPS),
    **dict.fromkeys(("Mark.entry", "Withdrawal.entry", "Copies.entry", "SetAside.event"), IDS),
    "state": tuple(sorted(emitting.MARK_STATES)),
    "wake": ("due", "quiet", "loop", "", *_WORDS),
    "SeatCard.name": ("api#dev", "api#new", "web#lead"),
    "RoomCard.name": ("main", "new"),
    "liveness": ("live", "gone"),
    "activity": ("idle", "in_call"),
    "SeatCard.rooms": (["main"], ["new", "main"], None),
    "files": (None, ["a.py"], ["*"], ["[", "\x1b[2J/**"]),
}
_IN_CALL = {"call": None, "room": (None,), "thread": ("$call", "$call", None, *IDS)}


def draw(choices):
    return [_step(choices) for _ in range(1 + choices.below(2))]


def _step(choices):
    device = choices.pick(("box", "box", "box", "guest"))
    if choices.one_in(6):
        return "card", device, choices.message(Presence.DESCRIPTOR, _LIKELY)
    likely = _LIKELY | (_IN_CALL if choices.one_in(3) else {})
    fields = choices.message(Event.DESCRIPTOR, likely)
    if not choices.one_in(2):
        entry = choices.message(Event.DESCRIPTOR.fields_by_name["entry"].message_type, likely)
        fields = {name: fields[name] for name in ("version", "salt", "at") if name in fields} | {
            "entry": entry
        }
    return "event", device, fields, choices.pick(({}, {}, {}, {"history": True}, {"redelivered": True}))
