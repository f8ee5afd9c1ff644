"""One seat's change costs no statement for any other seat, on its machine or on a peer."""

import pytest

from tests.support.bus import Bus

CHANGES = {
    "focus": lambda desk, lead: lead.focus("The login", files=["login.py"]),
    "a turn": lambda desk, lead: lead.activity("busy"),
    "a new session": lambda desk, lead: desk.seat("web#late"),
    "an end": lambda desk, lead: lead.end(),
}


def statements(seats, change):
    bus, run = Bus("desk", "box"), []
    desk, box = bus.nodes
    lead = desk.seat("web#lead")
    for number in range(seats):
        desk.seat(f"api#dev{number}")
    reader = box.seat("docs#reader")
    bus.sync()
    before = reader.agents()
    for node in bus.nodes:
        node.store.connection.exec_trace = lambda *_: not run.append(1)
    change(desk, lead)
    box.do(box.core.mailroom.intake.hear, "desk", desk.core.mailroom.cards.write("box"))
    count = len(run)
    assert reader.agents() != before
    return count


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reaches_a_peer_in_as_many_statements_among_ten_times_the_seats(name):
    assert statements(50, CHANGES[name]) == statements(5, CHANGES[name])


def test_a_seat_that_one_card_left_out_is_back_with_the_next():
    bus = Bus("desk", "box")
    desk, box = bus.nodes
    desk.seat("web#lead")
    reader, whole, without = box.seat("docs#reader"), desk.card("box"), desk.card("box")
    del without.seats[:]
    present = []
    for card in (whole, without, whole):
        box.do(box.core.mailroom.intake.hear, "desk", card)
        present.append(reader.send("QUESTION", f"Who is there, {len(present)}?")["wakes"])
    assert present == [["web@desk#lead"], [], ["web@desk#lead"]]
