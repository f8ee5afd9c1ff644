from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bus import Bus, said
from tieline import Conflict


def test_a_call_from_ring_to_summary_wakes_only_for_the_ring_and_the_lines(bus, pair):
    lead, dev = pair
    call = lead.call(lead.peer)
    bus.sync()
    assert call["state"] == "ringing" and dev.woken() == [call["id"]]
    assert dev.inbox()[0]["subject"] == "the schema"
    dev.speak("answer", "working on it"), dev.speak("say", "still reading", progress=True)
    bus.sync()
    assert lead.woken() == [] and lead.texts() == ["working on it"]
    assert lead.agents()[lead.peer]["activity"] == "in_call"
    dev.speak("say", line := "x" * 8000 + " END", tldr="Long.")
    bus.sync()
    assert lead.woken() and lead.texts() == [line]
    lead.speak("hangup", "We add a column.")
    bus.sync()
    assert dev.woken() == []
    for seat in pair:
        (seen,) = seat.calls(id=call["id"])
        assert (seen["state"], seen["summary"]) == ("ended", "We add a column.")
        assert [each["text"] for each in seen["lines"]] == [
            "Can we talk?",
            "working on it",
            "still reading",
            line,
        ]
        assert seat.words("Calls").splitlines()[1:3] == ["Summary:", "> We add a column."]
        assert seat.pending()["asks"] == seat.pending()["owed"] == []


def test_a_decline_gives_its_reason_and_leaves_no_voicemail(bus, pair):
    lead, dev = pair
    lead.call(lead.peer)
    bus.sync()
    dev.speak("decline", "not my area")
    bus.sync()
    assert lead.woken() and lead.calls()[0]["reason"] == "declined: not my area"
    assert dev.woken() == dev.pending()["owed"] == []


def test_a_cancelled_ring_wakes_nobody(bus, pair):
    lead, dev = pair
    lead.call(lead.peer)
    assert lead.speak("hangup")["state"] == "ended"
    bus.sync()
    assert dev.woken() == [] and dev.calls()[0]["reason"] == "the caller cancelled"


@pytest.mark.parametrize("why", ["busy: deep in a rebase", "mid-turn", "in a call", "gone"])
def test_a_seat_that_cannot_take_the_call_gets_one_voicemail_when_it_is_next_idle(bus, pair, why):
    lead, dev = pair
    dev.node.seat("docs#c")
    engage, free = {
        "busy: deep in a rebase": (lambda: dev.busy("deep in a rebase"), lambda: dev.busy(off=True)),
        "mid-turn": (lambda: dev.activity("busy"), lambda: dev.activity("idle")),
        "in a call": (lambda: dev.call("docs#c"), lambda: dev.speak("hangup")),
        "gone": (dev.end, lambda: dev.node.seat("api#dev", key="the next session")),
    }[why]
    engage()
    call = lead.call(lead.peer)
    bus.sync()
    (seen,) = lead.calls()
    assert seen["state"] == "voicemail" and why in seen["reason"]
    assert why == "gone" or dev.woken() == []
    free()
    assert dev.woken() == [call["id"]]
    (mail,) = dev.inbox()
    assert (mail["kind"], mail["subject"], mail["text"]) == ("voicemail", "the schema", "Can we talk?")
    assert dev.reply(mail["id"], "Now I can.")["wakes"] == [dev.peer]


def test_a_machine_out_of_contact_gives_voicemail_at_once(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    box.online = False
    call = lead.call("api@box")
    assert call["state"] == "voicemail" and "out of contact" in call["reason"]
    box.online = True
    bus.sync()
    assert dev.woken() == [call["id"]] and [entry["kind"] for entry in dev.inbox()] == ["voicemail"]


def test_time_outs_survive_a_restart(tmp_path):
    bus = Bus(path=str(tmp_path / "db"))
    (node,) = bus.nodes
    lead, dev = node.seat("web#lead"), node.seat("api#dev")

    def state_after(seconds):
        node.restart()
        bus.advance(seconds)
        return lead.calls()[0]["state"]

    lead.call("api")
    assert (state_after(89), state_after(1)) == ("ringing", "voicemail")
    lead.call("api"), dev.speak("answer")
    assert state_after(1799) == "open"
    dev.speak("say", "still here", progress=True)
    assert (state_after(1799), state_after(1)) == ("open", "ended")
    assert lead.calls()[0]["reason"] == "silent for 30 min"


def test_a_seat_is_in_one_call_at_a_time(desk):
    lead, _, _ = (desk.seat(name) for name in ("web#lead", "api#dev", "docs#c"))
    lead.call("api")
    with pytest.raises(Conflict, match="one at a time"):
        lead.call("docs")


def test_two_seats_that_ring_each_other_at_once_end_up_in_one_call(bus, pair):
    lead, dev = pair
    if lead.node is not dev.node:
        lead.activity("busy"), dev.activity("busy")  # Each rings from inside its own turn.
    lead.call(lead.peer, opening="From the lead"), dev.call(dev.peer, opening="From the dev")
    bus.sync()
    live = [
        [(call["id"], call["state"]) for call in seat.calls() if call["state"] != "ended"] for seat in pair
    ]
    assert live[0] == live[1] and [state for _, state in live[0]] == ["open"]
    assert "From the dev" in lead.texts() and "From the lead" in dev.texts()


def test_with_the_link_lost_the_caller_hangs_up_and_a_late_line_becomes_mail(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    lead.call("api"), bus.sync(), dev.speak("answer"), bus.sync()
    box.online = False
    assert lead.speak("hangup", "Lost you.")["state"] == "ended"
    dev.speak("say", "Use a new column.")
    box.online = True
    bus.sync()
    assert lead.woken() and "Use a new column." in lead.texts()
    assert [(seat.calls()[0]["state"], seat.calls()[0]["summary"]) for seat in (lead, dev)] == [
        ("ended", "Lost you.")
    ] * 2
    assert said(dev.speak("say", "One more thing."), "direct entry")


def test_the_operator_speaks_into_a_call_under_its_own_name(bus, desk, pair):
    lead, dev = pair
    call = lead.call(lead.peer)["id"]
    bus.sync(), dev.speak("answer"), bus.sync()
    desk.operator().speak("say", "Keep the old column.", call=call)
    bus.sync()
    for seat in pair:
        assert seat.woken() and seat.calls()[0]["lines"][-1]["from"].partition("@")[0] == "operator"


MOVES = st.tuples(
    st.sampled_from(
        ["call", "call", "answer", "decline", "say", "hangup", "busy", "time", "hear", "hear", "hear"]
    ),
    st.integers(0, 1),
    st.integers(0, 5),
)


@settings(max_examples=250)
@given(st.lists(MOVES, min_size=6, max_size=30))
def test_both_ends_reach_the_same_state_in_any_order_and_delay_with_at_most_one_voicemail(moves):
    bus = Bus("a", "b", send_budget=0, loop_limit=0)
    seats = [node.seat(f"{node.name}#s") for node in bus.nodes]
    bus.sync()
    for verb, who, n in [("call", 0, 0), *moves]:
        seat, node, other = seats[who], bus.nodes[who], bus.nodes[1 - who]
        with suppress(Conflict):
            if verb == "call":
                seat.call(other.name)
            elif verb == "busy":
                seat.busy(off=n > 1)
            elif verb == "time":
                bus.now += (30, 100, 2000)[n % 3]
                node.do(node.core.sweep)
            elif verb != "hear":
                seat.speak(verb, f"{verb} {n}")
            elif waiting := [each for each in other.unsent(node) if each[1].HasField("entry")]:
                node.receive(other, [waiting[n % len(waiting)]], behind=n > 3)
    bus.sync()

    def outcome(seat):
        calls = seat.calls(limit=99)
        return {
            c["id"]: (c["state"], c["reason"], c["summary"], [x["id"] for x in c["lines"]]) for c in calls
        }

    assert outcome(seats[0]) == outcome(seats[1])
    assert sum(state in ("ringing", "open") for state, *_ in outcome(seats[0]).values()) <= 1
    bus.advance(2000)
    bus.sync()
    final = outcome(seats[0])
    assert final == outcome(seats[1]) and {state for state, *_ in final.values()} <= {"ended", "voicemail"}
    voicemail = [
        entry["id"] for seat in seats for entry in seat.inbox(limit=999) if entry["kind"] == "voicemail"
    ]
    assert sorted(voicemail) == sorted(id for id, (state, *_) in final.items() if state == "voicemail")
