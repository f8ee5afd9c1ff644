import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bus import said
from tests.support.machines import PATH
from tieline import Conflict, Forbidden, NotFound
from tieline.rules import names


@pytest.mark.parametrize(
    ("typed", "woken"),
    [
        ("api", {"api#here", "api@box#dev", "api@box#qa"}),
        ("api#dev", {"api@box#dev"}),
        ("api@box", {"api@box#dev", "api@box#qa"}),
        ("api@desk", {"api#here"}),
        (" API@Box#QA ", {"api@box#qa"}),
        ("api@desk#here", {"api#here"}),
    ],
)
def test_every_form_of_name_works(bus, desk, box, typed, woken):
    lead = desk.seat("web#lead")
    seats = {
        "api#here": desk.seat("api#here"),
        "api@box#dev": box.seat("api#dev"),
        "api@box#qa": box.seat("api#qa"),
    }
    bus.sync()
    assert set(lead.send("QUESTION", "Which port?", typed)["wakes"]) == woken
    bus.sync()
    assert {name for name, seat in seats.items() if seat.woken()} == woken


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("api@box#ghost", "Did you mean api@box#dev"), ("ghost@box", "No project"), ("api@bxo", "box")],
)
def test_an_invented_remote_name_is_refused(bus, desk, box, typed, cause):
    lead, _ = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    with pytest.raises(NotFound, match=cause):
        lead.send("QUESTION", "Hello?", typed)
    assert lead.history() == []


def test_a_send_to_a_seat_that_is_not_known_yet_waits_and_then_arrives_or_bounces(bus, desk, box):
    lead, box.online = desk.seat("web#lead"), False
    dev = box.seat("api#dev")
    sent, lost = (lead.send("QUESTION", f"Is it {to}?", to) for to in ("api@box#dev", "api@box#ghost"))
    assert "Not known here yet: api@box#dev" in " ".join(sent["notices"])
    box.online = True
    bus.sync()
    assert dev.woken() == [sent["id"]] and lead.states(lost["id"]) == {"api@box#ghost": "undeliverable"}
    assert lead.woken() and [notice["re"] for notice in lead.inbox()] == [lost["id"]]


def test_a_name_means_the_live_seat_where_the_one_here_is_gone(bus, desk, box):
    lead, _ = desk.seat("web#lead"), box.seat("api#dev")
    desk.seat("api#dev").end()
    bus.sync()
    assert lead.send("QUESTION", "Ready?", "api#dev")["to"] == ["api@box#dev"]


def test_an_ask_to_the_operator_that_expires_wakes_its_asker_once(bus, desk):
    lead = desk.seat("web#lead")
    sent = lead.send("QUESTION", "May I?", "operator", expires=60)
    bus.advance(61)
    bus.advance(61)
    assert lead.woken() and lead.texts() == [f"Your ask {sent['id']} has expired with no answer."]


def test_a_seat_on_two_other_machines_must_be_named_with_its_host(bus, desk):
    for node in bus.nodes[1:]:
        node.seat("api#dev")
    bus.sync()
    with pytest.raises(Conflict, match="api@box#dev or api@cloud#dev"):
        desk.seat("web#lead").send("QUESTION", "Which?", "api#dev")


@given(st.text())
def test_a_name_that_is_shown_can_be_typed_back(typed):
    name = names.slug(typed)
    assert names.slug(name) == name and not set(name) & set("@#, ")


def test_a_reply_to_the_sender_shown_reaches_that_session_only(bus, desk, box):
    lead, twins = desk.seat("web#lead"), [box.seat("api") for _ in range(3)]
    bus.sync()
    twins[1].send("FACT", "I changed the schema.")
    bus.sync()
    lead.send("QUESTION", "Which table?", lead.inbox()[0]["from"])
    bus.sync()
    assert [bool(twin.woken()) for twin in twins] == [False, True, False]


def test_three_hundred_dead_seats_leave_a_short_list_everywhere(bus, desk, box):
    lead = desk.seat("web#lead")
    for _ in range(300):
        box.seat("api").end()
    live = box.seat("api")
    bus.sync()
    assert len(lead.agents()) == len(live.agents()) == 2 and len(live.agents(all=True)) == 302
    assert len(lead.send("QUESTION", "Who is there?")["wakes"]) == 1


def test_a_session_is_gone_when_its_process_ends_or_its_pid_is_reused_but_never_by_silence(bus, desk):
    lead = desk.seat("web#lead")
    with subprocess.Popen(["sleep", "600"], env={"PATH": PATH}) as process:
        killed = desk.seat("api", pid=process.pid, pid_is_session=True)
        reused = desk.seat("docs", pid=os.getpid(), pid_is_session=True)
        bus.advance(10 * 86_400)
        before = lead.agents(all=True)
        process.kill()
    desk.store.run("UPDATE seats SET pid_start = pid_start - 60 WHERE name = ?", reused.name)
    after = lead.agents(all=True)
    assert [(before[s.name]["liveness"], after[s.name]["liveness"]) for s in (killed, reused)] == [
        ("live", "gone")
    ] * 2
    with pytest.raises(Forbidden, match="has ended"):
        killed.inbox()


def test_a_named_seat_keeps_its_mail_for_the_next_session_and_is_never_taken_from_a_live_one(desk):
    lead, alive = desk.seat("web#lead"), {"pid": os.getpid(), "pid_is_session": True}
    first = desk.seat("api#reviewer", key="one", **alive)
    first.rooms("create", "reviews")
    with pytest.raises(Conflict, match="live session"):
        desk.seat("api#reviewer", key="two", **alive)
    first.end()
    sent = lead.send("REQUEST", "Review this.", "api#reviewer", direct=True)
    assert said(sent, "Gone") and sent["wakes"] == []
    second = desk.seat("api#reviewer", key="two", **alive)
    assert second.woken() == [sent["id"]] and lead.agents()["api#reviewer"]["rooms"] == ["main", "reviews"]
    with pytest.raises(Conflict, match="live session"):
        first.inbox()


def test_a_public_seat_id_is_no_credential(desk):
    victim = desk.seat("api")
    with pytest.raises(Forbidden, match="no credential"):
        desk.seat(victim.name)


def test_a_resumed_seat_gets_what_its_rooms_said_meanwhile(desk):
    lead, dev = desk.seat("web#lead"), desk.seat("api")
    dev.end()
    lead.send("FACT", "Main is frozen.")
    assert dev.texts() == ["Main is frozen."]


def test_an_open_room_ask_moves_to_the_projects_next_seat_and_a_direct_one_never_does(bus, desk, box):
    lead, old = desk.seat("web#lead"), box.seat("api")
    bus.sync()
    ask = lead.send("QUESTION", "In the room?", old.name)
    lead.send("QUESTION", "Direct?", old.name, direct=True)
    bus.sync()
    old.end()
    heir = box.seat("api")
    bus.sync()
    assert list(lead.states(ask["id"])) == [heir.name.replace("#", "@box#")]
    assert [(entry["text"], entry["inherited"]) for entry in heir.inbox()] == [("In the room?", True)]
    assert old.texts() == ["Direct?"]


def test_an_ask_to_a_project_with_no_live_seat_waits_on_one_named_machine(bus, desk):
    lead = desk.seat("web#lead")
    for node in bus.nodes[1:]:
        node.seat("api").end()
    bus.sync()
    sent = lead.send("REQUEST", "Bump the version.", "api")
    bus.sync()
    (where,) = sent["to"]
    assert said(sent, f"No agent of {where} is live")
    assert [node.name for node in bus.nodes[1:] if node.seat("api").woken()] == [where.partition("@")[2]]


def test_a_token_ends_when_another_takes_the_named_seat(desk):
    tokens = set()
    for key in ("one", "two", ""):
        (holder := desk.seat("api#reviewer", key=key)).end()
        tokens.add(desk.core.seats.get(holder.name).token)
    assert len(tokens) == 3
