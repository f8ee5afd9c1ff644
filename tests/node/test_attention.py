"""Budgets, copies, stale entries and collisions."""

import pytest

from tests.support.bus import Bus, said
from tieline import Forbidden, OverBudget, limits


def test_a_seat_has_a_burst_of_30_waking_sends_refilled_at_10_a_minute_and_notes_are_free(bus, pair):
    lead, _ = pair
    for n in range(30):
        lead.send("QUESTION", f"Question {n}?", lead.peer)
    with pytest.raises(OverBudget) as refused:
        lead.send("QUESTION", "One more?", lead.peer, request_id="k")
    assert refused.value.retry_after == 6
    lead.send("FACT", "A broadcast is free.")
    bus.advance(6)
    assert not lead.send("QUESTION", "One more?", lead.peer, request_id="k")["parked"]
    lead.node.skew = -3600
    with pytest.raises(OverBudget):
        lead.send("QUESTION", "A clock that steps back refills nothing?", lead.peer)


def test_parked_entries_go_out_in_order_as_the_budget_refills_across_a_restart(tmp_path):
    bus = Bus(path=str(tmp_path / "db"), send_budget=1)
    (node,) = bus.nodes
    lead, dev = node.seat("web#lead"), node.seat("api#dev")
    sent = [lead.send("REQUEST", str(n), "api", queue_if_limited=True) for n in range(4)]
    assert [each["parked"] for each in sent] == [False, True, True, True]
    assert lead.states(sent[3]["id"]) == {"api": "parked"} and dev.texts() == ["0"]
    node.restart()
    for expected in "123":
        with pytest.raises(OverBudget):
            lead.send("REQUEST", "No jumping the queue.", "api")
        bus.advance(6)
        assert dev.texts() == [expected]


def test_a_parked_entry_that_is_withdrawn_or_expires_wakes_nobody():
    bus = Bus(send_budget=1, send_refill=1)
    lead, dev = bus.nodes[0].seat("web#lead"), bus.nodes[0].seat("api#dev")
    lead.send("REQUEST", "First.", "api")
    dev.inbox()
    lead.withdraw(lead.send("REQUEST", "Second.", "api", queue_if_limited=True)["id"])
    lead.send("REQUEST", "Third.", "api", queue_if_limited=True, expires=5)
    bus.advance(100)
    assert dev.woken() == [] and [entry["state"] for entry in dev.inbox()] == ["withdrawn", "expired"]


def test_each_copy_in_a_list_opens_with_a_warning(desk):
    lead, seats = desk.seat("web#lead"), [desk.seat(f"p{n}#s") for n in range(3)]
    assert said(lead.send("REQUEST", "Restart.", [seat.name for seat in seats]), "broadcast")
    for seat in seats:
        assert seat.inbox()[0]["copies"] == 2
        assert "also went to 2 other seats" in seat.words("Inbox").splitlines()[1]


def test_an_unread_copy_gains_the_warning_when_its_twins_appear(bus, desk, pair):
    lead, dev = pair
    others = [desk.seat(f"p{n}#s") for n in range(2)]
    assert not said(lead.send("REQUEST", "Restart the café.", lead.peer, direct=True), "same text")
    bus.sync()
    assert dev.inbox(peek=True)[0]["copies"] == 0
    for other in others:
        assert said(
            lead.send("REQUEST", " restart the  cafe\u0301.\r\n", other.name, direct=True), "same text"
        )
    bus.sync()
    assert [seat.inbox()[0]["copies"] for seat in (dev, *others)] == [2, 2, 2]


def test_many_copies_give_a_count_that_is_known_to_be_reached(desk):
    desk.configure(send_budget=0)
    lead, seats = desk.seat("web#lead"), [desk.seat(f"p{n}#s") for n in range(limits.TWINS + 5)]
    sent = [lead.send("REQUEST", "Restart.", seat.name, direct=True) for seat in seats]
    assert said(sent[limits.TWINS - 1], f"to {limits.TWINS} seats") and said(sent[-1], "to at least")
    for seat in seats:
        assert limits.TWINS <= seat.inbox()[0]["copies"] < len(seats)
        assert "also went to at least" in seat.words("Inbox")


def test_a_repeat_a_broadcast_and_anothers_words_are_not_copies(desk):
    lead, dev, docs = (desk.seat(name) for name in ("web#lead", "api#dev", "docs#c"))
    (
        lead.send("REQUEST", "Restart.", "api"),
        lead.send("REQUEST", "Restart.", "api"),
        lead.send("FACT", "Restart."),
    )
    dev.send("REQUEST", "Restart.", "docs")
    assert {entry["copies"] for entry in docs.history()} == {0}


def test_a_stop_withdrawn_while_its_machine_was_off_wakes_nobody_and_shows_its_age(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    box.online = False
    stop = lead.send("REQUEST", "stop", "api@box")
    lead.withdraw(stop["id"])
    bus.advance(15 * 3600)
    order, withdrawal = desk.unsent(box)
    box.receive(desk, [order], behind=True)
    assert dev.woken() == []
    box.receive(desk, [withdrawal])
    assert dev.woken() == []
    (entry,) = dev.inbox()
    assert (entry["state"], entry["age_seconds"], entry["wakes"]) == ("withdrawn", 15 * 3600, False)
    assert "15 h ago, remote, withdrawn" in dev.words("Inbox")


def test_a_backlog_that_never_ends_holds_wake_ups_only_so_long(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    ask = lead.send("QUESTION", "Which port?", "api@box")
    box.receive(desk, desk.unsent(box), behind=True)
    bus.advance(11)
    assert dev.woken() == [ask["id"]]


def test_an_expired_ask_wakes_nobody_and_is_owed_by_nobody(bus, pair):
    lead, dev = pair
    ask = lead.send("QUESTION", "Still deploying?", lead.peer, expires=60)
    bus.sync()
    bus.now += 61
    assert dev.woken() == dev.pending()["owed"] == lead.pending()["asks"] == []
    assert dev.inbox()[0]["state"] == "expired" and lead.states(ask["id"]) == {lead.peer: "expired"}


@pytest.mark.parametrize("how", ["withdrawn", "replaced"])
def test_a_seat_that_read_something_now_stale_is_told(bus, pair, how):
    lead, dev = pair
    old = lead.send("REQUEST", "Drop the table.", lead.peer)["id"]
    bus.sync()
    dev.inbox()
    with pytest.raises(Forbidden):
        dev.withdraw(old)
    lead.withdraw(old) if how == "withdrawn" else lead.send("REQUEST", "Keep it.", replaces=old)
    bus.sync()
    *news, notice = dev.inbox()
    assert f"{old}, which you read, is {how}" in notice["text"]
    assert [entry["wakes"] for entry in news] == [True] * (how == "replaced")
    assert dev.show(old)["state"] == how


def test_an_entry_that_points_at_an_ask_shows_its_state_now(bus, pair):
    lead, dev = pair
    ask = lead.send("QUESTION", "Which port?", lead.peer)["id"]
    pointer = lead.send("FACT", "I still need this.", re=ask)["id"]
    bus.sync()
    assert dev.show(pointer)["re_state"] == "open"
    dev.reply(ask, "8080")
    assert dev.show(pointer)["re_state"] == "answered"


def test_focus_answers_with_the_live_seats_whose_files_overlap_on_any_machine(bus, desk, box):
    box.seat("web#far", cwd="/srv/web").focus("styles", ["/srv/web/src/ui"])
    desk.seat("web#near").focus("routes", ["src/*.py"])
    desk.seat("web#apart").focus("docs", ["src/ui-kit", "docs"])
    desk.seat("api#other").focus("another project", ["src/app.py"])
    (gone := desk.seat("web#gone")).focus("old", ["src/app.py"])
    gone.end()
    bus.sync()
    found = desk.seat("web#me").focus("checkout", ["/src/web/src/app.py", "./src/ui/cart.css"])["overlaps"]
    assert {(each["seat"], each["evidence"]) for each in found} == {
        ("web#near", "local"),
        ("web@box#far", "remote"),
    }
