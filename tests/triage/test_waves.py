"""Waves in a node, on a clock and a wire that the test works."""

import asyncio

import pytest

from tests.support.bus import Bus
from tieline.services.seats.waiters import Queue, Waiter

FOCUS = {
    "login": "the sign-in form and password reset",
    "ops": "nightly PostgreSQL backups",
    "web": "landing page styles",
    "pay": "card payments and refunds",
    "post": "shipping labels",
}
ASK = "Why does the password reset link give a 404?"


class Room:
    """The asker is on the first machine. `places` moves seats to the others."""

    def __init__(self, *hosts, places=(), triage="local", **options):
        self.bus = Bus(*hosts, triage=triage, **options)
        self.nodes = {node.name: node for node in self.bus.nodes}
        self.lead, self.seats = self.bus.nodes[0].seat("web#lead"), {}
        for node in self.bus.nodes[1:]:
            node.terms = {"role": "member"}
        for name, focus in FOCUS.items():
            node = self.nodes.get(dict(places).get(name), self.bus.nodes[0])
            self.seats[name] = seat = node.seat(f"app#{name}")
            seat.focus(focus)
            node.core.waiters.queues[seat.name] = Queue([Waiter("", mid_turn=False)])
        self.bus.sync()

    def run(self, work):
        """Does the work, moves what follows from it, and waits for the rankings."""

        async def main():
            result = work()
            self.bus.sync()
            await asyncio.gather(*(task for node in self.bus.nodes for task in node.core.waves.rankings))
            self.bus.sync()
            return result

        return asyncio.run(main())

    def ask(self, text=ASK, type="QUESTION", **fields):
        return self.run(lambda: self.lead.send(type, text, **fields))["id"]

    def after(self, seconds=0):
        """The seats that are woken by then."""
        self.run(lambda: None)
        self.bus.advance(seconds)
        self.bus.sync()
        self.bus.advance(0)
        return {name for name, seat in self.seats.items() if seat.woken()}

    def end_turns(self, names):
        for name in names:
            self.seats[name].activity("busy")
            self.seats[name].inbox()
            self.bus.now += 1
            self.seats[name].activity("idle")

    def waves(self, ask):
        self.bus.sync()
        return {seat.partition("#")[2]: told["wave"] for seat, told in self.lead.status(ask).items()}


@pytest.fixture(params=["one machine", "three machines"])
def room(request):
    if request.param == "one machine":
        return Room(rewake_after=9_999)
    places = {"login": "box", "ops": "box", "web": "cloud", "pay": "cloud"}
    return Room("desk", "box", "cloud", places=places, rewake_after=9_999)


def test_each_wave_is_woken_when_triage_wait_has_passed_until_all_have_been(room):
    ask = room.ask()
    assert room.after() == {"login"}
    assert room.after(59) == set()
    second = room.after(1)
    assert len(second) == 2 and room.after(59) == set()
    third = room.after(1)
    assert room.waves(ask) == {"login": 1} | dict.fromkeys(second, 2) | dict.fromkeys(third, 3)
    assert set(room.lead.states(ask).values()) == {"woken"}
    assert room.after(60) == set()
    assert not any(node.ctx.tables.waves.running() for node in room.bus.nodes)


def test_the_next_wave_comes_as_soon_as_every_woken_seat_has_ended_its_turn(room):
    room.ask()
    room.end_turns(room.after())
    one, other = room.after(1)
    room.end_turns([one])
    room.seats[other].activity("busy")
    assert room.after(1) == set()
    room.end_turns([other])
    assert room.after(1) == FOCUS.keys() - {"login", one, other}


def test_a_seat_whose_session_ends_is_not_waited_for(room):
    room.ask()
    room.seats.pop("login").end()
    assert len(room.after(1)) == 2


@pytest.mark.parametrize("how", ["working", "answer", "withdrawal", "expiry"])
def test_the_waves_stop_on_every_machine(room, how):
    ask = room.ask(**{"expires": 30} if how == "expiry" else {})
    assert room.after() == {"login"}
    if how == "working":
        room.seats["login"].working(ask, "a private note")
    elif how == "answer":
        room.seats["login"].reply(ask, "The route was renamed.")
    elif how == "withdrawal":
        room.lead.withdraw(ask)
    room.end_turns(["login"])
    assert room.after(60) == room.after(60) == room.after(60) == set()
    saved = [node.stats()["saved"] for node in room.bus.nodes]
    assert sum(each.get("triage", 0) + each.get("stale", 0) for each in saved) == 4
    assert ASK in room.seats["pay"].texts()
    if cloud := room.nodes.get("cloud"):
        assert not any(receipt.note for receipt in cloud.ctx.tables.receipts.of_entry(ask))


def test_a_machine_with_triage_off_wakes_its_seats_at_once_and_still_stops_the_others_waves():
    room = Room("desk", "box", "cloud", places={"login": "box", "ops": "box", "web": "cloud", "pay": "cloud"})
    room.nodes["box"].configure(triage="off")
    ask = room.ask()
    assert room.after() == {"login", "ops"}
    room.seats["ops"].working(ask)
    assert room.after(60) == set()


def test_a_machine_that_is_out_of_contact_is_not_waited_for_and_wakes_nobody_for_an_answered_ask():
    room = Room("desk", "box", places={"login": "box", "web": "box"})
    room.nodes["box"].online = False
    ask = room.ask()
    room.seats[room.after().pop()].reply(ask, "The route was renamed.")
    room.nodes["box"].online = True
    assert room.after(1) == set()


def test_status_shows_each_seats_wave_and_what_became_of_it(room):
    def told(name):
        room.bus.sync()
        return next(each for seat, each in room.lead.status(ask).items() if seat.endswith(name))[
            "explanation"
        ]

    ask = room.ask()
    assert told("login").startswith("Wave 1. In its inbox, unread. A wake-up is on its way.")
    wave = room.waves(ask)["pay"]
    assert told("pay").startswith(f"Wave {wave}. In its inbox, unread. Triage wakes it if no likelier seat")
    room.seats["login"].working(ask)
    room.after(1)
    assert "It was not woken: triage put other seats first." in told("pay")


def test_a_seat_that_reads_the_ask_before_its_wave_is_not_woken_for_it(room):
    room.ask()
    assert room.seats["pay"].texts() == [ASK]
    assert room.after() | room.after(60) | room.after(60) == FOCUS.keys() - {"pay"}
    assert room.seats["pay"].node.stats()["saved"]["read_first"] == 1


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"Everyone: {ASK}", {}),
        ("Please rebase on main today.", {"type": "REQUEST"}),
        (ASK, {"interrupt": True}),
        (ASK, {"to": ["app"]}),
    ],
)
def test_what_is_meant_for_everyone_or_is_addressed_wakes_all_at_once(text, fields):
    room = Room()
    ask = room.ask(text, **fields)
    assert room.after() == FOCUS.keys()
    assert set(room.waves(ask).values()) == {None}


def test_a_seat_is_known_by_what_it_has_written_and_answered(room):
    question = "Which zstd level and window size do the archives get?"
    first = room.ask(question)
    assert room.after() == FOCUS.keys()
    room.seats["ops"].reply(first, "Nineteen.")
    room.seats["pay"].send("FACT", "The ledger export moved to parquet.")
    for seat in room.seats.values():
        room.run(seat.inbox)
    for text, meant in ((question, "ops"), ("Where does the parquet ledger export land nowadays?", "pay")):
        assert [name for name, wave in room.waves(room.ask(text)).items() if wave == 1] == [meant]


def test_the_waves_go_on_after_a_restart(tmp_path):
    room = Room(path=str(tmp_path / "db"))
    room.ask()
    assert room.after() == {"login"}
    room.bus.nodes[0].restart()
    assert room.after(59) == set()
    assert len(room.after(1)) == 2


def test_a_ranking_that_a_restart_cuts_short_wakes_every_seat(tmp_path):
    room = Room(path=str(tmp_path / "db"))

    async def cut_short():
        room.lead.send("QUESTION", ASK)
        await room.bus.nodes[0].core.waves.close()

    asyncio.run(cut_short())
    room.bus.nodes[0].restart()
    assert room.after() == set()
    assert room.after(11) == FOCUS.keys()


def test_a_clock_that_steps_back_does_not_hold_up_the_next_wave():
    room = Room()
    room.ask()
    assert room.after(-86_400) == {"login"}
    assert len(room.after(60)) == 2


def test_turning_triage_off_wakes_the_seats_that_wait():
    room = Room()
    room.ask()
    room.bus.nodes[0].configure(triage="off")
    assert room.after() == FOCUS.keys()


@pytest.mark.usefixtures("bare_environment")
def test_the_seats_that_a_program_rules_out_are_woken_last():
    room = Room(triage="command", triage_command=("echo", '{"rule_out": ["app#login"]}'), triage_wait=5)
    room.ask()
    assert room.after() == FOCUS.keys() - {"login"}
    assert room.after(5) == {"login"}
