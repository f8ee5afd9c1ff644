import math

import pytest

from tieline import limits
from tieline.rules.emitting import Party, entry_fault, event_fault
from tieline.rules.entries import LAST_RANK, LAST_SECOND
from tieline_proto.events_pb2 import Entry, Event

ID = "0123456789abcdef"
MEMBER, GUEST = Party("member", set()), Party("guest", {"main"})
TO = {"device": "d" * 32, "seat": "api#dev"}
CALL = {"room": "", "to": [TO]}


def event(author=MEMBER, **fields):
    return event_fault(Event(**{"version": 1, "id": ID} | fields), author)


def entry(author=MEMBER, reader=MEMBER, **fields):
    sound = {"seat": "web#lead", "type": "FACT", "text": "Hello", "room": "main"}
    return entry_fault(Entry(**sound | fields), author, reader)


def marks(**fields):
    sound = {"entry": ID, "seat": "web#lead", "state": "read"}
    return {"marks": {"marks": [sound, sound | fields]}}


def files(count=1, size=1, name="a", digest=bytes(32), chunks=None):
    chunks = math.ceil(size / limits.CHUNK) if chunks is None else chunks
    return {"attachments": [{"name": name, "size": size, "chunks": [digest] * chunks}] * count}


@pytest.mark.parametrize("kind", ["entry", "withdrawal", "copies", "marks", "chunk", "set_aside"])
def test_every_role_but_a_relay_may_emit(kind):
    for role in "admin", "member", "guest":
        assert event(Party(role, set()), **{kind: {}}) is None
    assert event(Party("relay", set()), **{kind: {}}) == f"a relay may not send a {kind}"


def test_an_event_at_its_limits_is_taken():
    assert event(at=LAST_SECOND - 1, chunk={"data": bytes(limits.CHUNK)}) is None
    assert event(**marks(seat="web#", note="n" * limits.LINE, wake="w" * limits.NAME)) is None
    assert event(withdrawal={"entry": ID}, salt="s" * limits.NAME) is None
    assert event(marks={"marks": marks()["marks"]["marks"] * 500}) is None
    for state in "delivered", "spared", "woken", "read", "working", "inherited", "undeliverable":
        assert event(**marks(state=state)) is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "upgrade tieline"),
        ({"entry": {}, "version": 2}, "upgrade tieline"),
        ({"note": {}}, "may not send a note"),
        ({"entry": {}, "id": ID.upper()}, "id or time"),
        *(({"entry": {}, "at": at}, "id or time") for at in (-1, LAST_SECOND, math.nan)),
        *(({kind: {"entry": "\x1b[2J"}}, "id that it names") for kind in ("withdrawal", "copies")),
        ({"marks": {"marks": [{}] * 1_001}}, "too many marks"),
        ({"entry": {}, "salt": "s" * (limits.NAME + 1)}, "too long a salt"),
        ({"set_aside": {"event": "1"}}, "id that it names"),
        ({"chunk": {"data": bytes(limits.CHUNK + 1)}}, "too large"),
        (marks(state="eaten"), "not known"),
        (marks(entry="1"), "malformed"),
        (marks(seat="web"), "malformed"),
        (marks(note="n" * (limits.LINE + 1)), "too long"),
        (marks(wake="w" * (limits.NAME + 1)), "too long"),
    ],
)
def test_any_other_event_is_set_aside_with_its_reason(fields, reason):
    assert reason in event(**fields)


def test_a_guest_writes_and_reads_only_in_its_rooms_and_calls_nobody():
    assert entry(GUEST, GUEST) is None
    for elsewhere in {"room": "ops"}, CALL:
        assert "outside the rooms" in entry(GUEST, MEMBER, **elsewhere)
        assert "outside the rooms" in entry(MEMBER, GUEST, **elsewhere)
    assert "a guest may not" in entry(GUEST, call={"step": "line"})


@pytest.mark.parametrize(
    "fields",
    [
        {"seat": "operator", "interrupt": True, "hush": "loop", "re": ID, "thread": ID, "replaces": ID},
        {"to": [TO] * (limits.ADDRESSEES - 1) + [{"seat": "api#"}]},
        {"rank": LAST_RANK, "lifetime": limits.LONGEST_DURATION, "chain": [0] * limits.CHAIN},
        files(limits.ATTACHMENTS, limits.ATTACHMENT, "n" * limits.LINE),
        files(size=0),
        CALL | {"call": {"step": "ring", "subject": "s" * limits.LINE}},
        CALL | {"call": {"step": "answer"}, "thread": ID, "text": "", "tldr": "t" * limits.TLDR},
    ],
)
def test_an_entry_at_its_limits_is_taken(fields):
    assert entry(**fields) is None


@pytest.mark.parametrize(
    "fields",
    [
        *({"seat": seat} for seat in ("tieline", "web#", "Web#lead")),
        *({"room": room} for room in ("", "Main")),
        {"to": [TO] * (limits.ADDRESSEES + 1)},
        *({"to": [TO, TO | odd]} for odd in ({"seat": "api"}, {"device": "\x1b[2J"})),
        {"re": "1", "thread": ID},
        {"thread": "1"},
        {"replaces": "1"},
        *({"rank": rank} for rank in (-1, LAST_RANK + 1)),
        *({"lifetime": lifetime} for lifetime in (-1, limits.LONGEST_DURATION + 1, math.nan)),
        *({"chain": chain} for chain in ([0] * (limits.CHAIN + 1), [0, -1], [math.inf])),
        CALL | {"call": {"step": "answer"}, "text": "", "tldr": "t" * (limits.TLDR + 1)},
        files(count=limits.ATTACHMENTS + 1),
        files(size=limits.ATTACHMENT + 1),
        files(name="n" * (limits.LINE + 1)),
        files(chunks=2),
        files(digest=bytes(33)),
        CALL | {"call": {"step": "ring"}, "to": [TO, TO]},
        CALL | {"call": {"step": "ring"}, "thread": ID},
        CALL | {"call": {"step": "ring", "subject": " " * (limits.LINE + 1)}},
    ],
)
def test_an_entry_past_them_is_malformed(fields):
    assert "malformed" in entry(**fields)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"type": "fact"}, "type is not known"),
        ({"hush": "cap"}, "type is not known"),
        (CALL | {"call": {"step": "whistle"}}, "step is not known"),
        ({"call": {"step": "line"}}, "step is not known"),
        ({"text": ""}, "empty"),
        (CALL | {"call": {"step": "line"}, "text": "\0"}, "NUL"),
    ],
)
def test_an_entry_that_no_node_would_write_is_set_aside_with_its_reason(fields, reason):
    assert reason in entry(**fields)
