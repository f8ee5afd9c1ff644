"""What one seat does or gets costs nothing for each other seat, on its machine or on a peer."""

import pytest

from tests.support.bus import Bus
from tests.support.steps import statements, steps

CHANGES = {
    "focus": lambda desk, lead: lead.focus("The login", files=["login.py"]),
    "a turn": lambda desk, lead: lead.activity("busy"),
    "a new session": lambda desk, lead: desk.seat("web#late"),
    "a direct task": lambda desk, lead: lead.send("REQUEST", "Mend it.", "api#dev0", direct=True),
    "a call": lambda desk, lead: (lead.call("api#dev0"), desk.seat("api#dev0").speak("answer")),
    "an end": lambda desk, lead: lead.end(),
}


def statements_of(seats, change):
    bus = Bus("desk", "box")
    desk, box = bus.nodes
    lead = desk.seat("web#lead")
    for number in range(seats):
        desk.seat(f"api#dev{number}")
    reader = box.seat("docs#reader")
    bus.sync()
    before = reader.agents()

    def tell():
        change(desk, lead)
        box.do(box.core.mailroom.intake.hear, "desk", desk.core.mailroom.cards.write("box"))

    count = statements(bus, tell)
    assert reader.agents() != before
    return count


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reaches_a_peer_in_as_many_statements_among_ten_times_the_seats(name):
    assert statements_of(50, CHANGES[name]) == statements_of(5, CHANGES[name])


def steps_for_each(seats):
    bus = Bus("desk", send_budget=0, loop_limit=0)
    (desk,) = bus.nodes
    lead, *crowd = (desk.seat(f"web#dev{number}") for number in range(seats + 1))
    asks, question = {}, lead.send("QUESTION", "Who has the lock?")["id"]
    rounds = {
        "answer a broadcast": lambda seat: seat.reply(question, f"Not {seat.name}."),
        "ask": lambda seat: asks.update({seat.name: lead.send("REQUEST", "Mend it.", to=seat.name)["id"]}),
        "read a page": lambda seat: seat.inbox(limit=5),
        "finish": lambda seat: seat.reply(asks[seat.name], "It is mended.", outcome="done"),
        "end": lambda seat: seat.end(),
    }
    return {name: steps(bus, lambda do=do: list(map(do, crowd))) / seats for name, do in rounds.items()}


def test_mail_with_each_seat_of_a_room_costs_the_same_for_each_among_ten_times_the_seats():
    few, many = steps_for_each(20), steps_for_each(200)
    # A pass over the room takes two steps a seat or more.
    assert {name: many[name] - few[name] for name in few if many[name] - few[name] >= 180} == {}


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
