"""An erasure reaches what a task left beside its entry."""

import pytest


@pytest.mark.parametrize(
    ("words", "outcome"), [("The key zebraquartz is refused.", "blocked"), ("On it", "")]
)
def test_an_erased_answer_leaves_no_note_on_its_ask(bus, desk, box, words, outcome):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    ask = lead.send("REQUEST", "Deploy it.", "api@box#dev")["id"]
    bus.sync()
    answer = dev.reply(ask, words, outcome=outcome)["id"]
    bus.sync()
    assert all(words in str(seat.status(ask)) for seat in (lead, dev))
    dev.withdraw(answer, erase=True)
    bus.sync()
    assert not any(words in str(seat.status(ask)) for seat in (lead, dev))
