"""A clock that steps, either way, stops nothing for long."""

import pytest

from tests.support.bus import Bus
from tieline.errors import OverBudget

DAY = 86_400


def test_a_budget_refills_after_the_clock_steps_back():
    bus = Bus(send_budget=1, send_refill=5)
    (desk,) = bus.nodes
    lead, _ = desk.seat("web#lead"), desk.seat("api#dev")
    lead.send("QUESTION", "One?", to="api")
    bus.advance(1)
    bus.advance(-2 * DAY)
    with pytest.raises(OverBudget) as refusal:
        lead.send("QUESTION", "Two?", to="api")
    bus.advance(refusal.value.retry_after)
    assert lead.send("QUESTION", "Two?", to="api")["wakes"] == ["api#dev"]


def test_deadlines_still_pass_after_the_clock_steps_back_while_the_node_is_down(tmp_path):
    bus = Bus(path=str(tmp_path / "db"))
    (desk,) = bus.nodes
    lead, dev, mate = desk.seat("web#lead"), desk.seat("api#dev"), desk.seat("web#mate")
    lead.call("web#mate")
    dev.activity("busy")
    asked = lead.send("QUESTION", "Ready?", to="api#dev")
    desk.restart()
    bus.advance(-2 * DAY)
    bus.advance(desk.ctx.settings.busy_lapse + 1)
    assert mate.calls()[0]["state"] == "voicemail" and dev.woken() == [asked["id"]]
    assert any("has stalled" in text for text in lead.texts())


def test_the_order_of_history_recovers_from_a_clock_that_was_fast(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    desk.skew = 40 * DAY
    lead.send("FACT", "Early.")
    lead.send("FACT", "Early, and direct.", to="operator", direct=True)
    desk.skew = 0
    bus.sync()
    for number in range(30):
        bus.advance(1)
        lead.send("FACT", f"Mine {number}")
        bus.advance(1)
        dev.send("FACT", f"Theirs {number}")
        bus.sync()
    for reader in (lead, dev):
        assert [entry["text"] for entry in reader.history()[-2:]] == ["Mine 29", "Theirs 29"]
    assert [entry["text"] for entry in lead.history(limit=100)[:2]] == ["Early.", "Early, and direct."]
