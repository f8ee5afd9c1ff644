"""The page's read models, asked over HTTP as its scripts ask."""

import asyncio
import random

import pytest

from tests.page.visiting import Visitor
from tests.support.machines import until
from tieline.daemon import assembly
from tieline.errors import NotFound
from tieline.services.context import Context
from tieline.services.operator import flow
from tieline.services.peers import Alone, Host
from tieline.services.seats.sessions import Session
from tieline.settings import Settings
from tieline.store.database import MEMORY, Store
from tieline_proto.node_pb2 import SendRequest


def test_filters_and_folds(lab):
    desk = lab.machine()
    lead, dev, qa = map(desk.seat, ("web#lead", "api#dev", "qa#e2e"))
    qa.call("Rooms", action="create", room="ops")
    qa.send("FACT", "in ops", room="ops")
    lead.send("QUESTION", "Café open?", to=[dev.name], direct=True)
    dev.reply(lead.send("QUESTION", "ping", to=[dev.name], routine=True)["id"], "pong")
    lead.send("QUESTION", "routine, but for you", to=["operator"], routine=True)
    lead.send("FACT", "tick", routine=True)
    dev.call("Ring", to=qa.name, subject="flaky", opening="ring ring")
    qa.call("Say", text="a line")
    page = Visitor(desk)
    assert page.texts() == ["ring ring", 1, "routine, but for you", 2, "Café open?", "in ops"]
    assert page.texts(room="ops") == ["in ops"]
    assert page.texts(room="@") == ["ring ring", "Café open?"]
    assert page.texts(seat=dev.name, unfolded=True) == ["ring ring", "pong", "ping", "Café open?"]
    assert page.texts(seat="operator") == ["routine, but for you"]
    assert page.texts(type="ANSWER", unfolded=True) == ["pong"]
    assert page.texts(type="CALL") == ["ring ring"]
    assert page.texts(words="pon") == ["pong"]
    assert page.texts(words="CAFE", seat=lead.name, room="@", type="QUESTION") == ["Café open?"]
    assert page.texts(words="line") == ["a line"]


def test_each_way_of_not_arriving_is_listed_with_its_reason(lab):
    desk, box = lab.mesh("desk", "box", send_budget=1, send_refill=1)
    lead, dev, _ = desk.seat("web#lead"), desk.seat("web#dev"), box.seat("api#far")
    page = Visitor(desk)
    until(lambda: "api@box#far" in lead.seats())
    with pytest.raises(NotFound):
        lead.send("FACT", "to nobody", to=["ghost#1"])
    lead.send("REQUEST", "too late", to=[dev.name], expires=0.01)
    parked = lead.send("REQUEST", "over budget", to=[dev.name], queue_if_limited=True)["id"]
    box.down()
    until(lambda: lead.seats()["api@box#far"]["liveness"] == "unknown")
    dev.send("REQUEST", "to the box", to=["api@box#far"])
    for n in range(60):
        dev.send("FACT", f"note {n}")

    def strays():
        return [(item["state"], item.get("text")) for item in page.ask("state")["strays"]]

    until(lambda: ("expired", "too late") in strays())
    assert strays() == [
        *(("unsent", "note 59"), ("unsent", "to the box"), ("parked", "over budget")),
        *(("expired", "too late"), ("refused", None)),
    ]
    assert "No seat is known as ghost#1" in page.listed("strays", "reason")[-1]
    assert [each["state"] for each in page.ask("entry", id=parked)["recipients"]] == ["parked"]
    assert page.texts(seat="api@box#far") == ["to the box"]
    assert page.listed("waiting", "key") == ["outage box"]

    desk.call("Revoke", host="box")
    until(lambda: ("undeliverable", "to the box") in strays())
    assert "unsent" not in dict(strays())
    assert "api@box#far" not in page.listed("seats", "seat")


def test_loops_and_stalls_wait_on_the_operator_until_they_are_dealt_with(lab):
    desk = lab.machine(loop_limit=2, silence_timeout="0.1s")
    lead, dev, page = desk.seat("web#lead"), desk.seat("api#dev"), Visitor(desk)

    def volley():
        for n, (one, other) in enumerate([(lead, dev), (dev, lead)] * 2):
            one.send("FACT", f"round {n}", to=[other.name])

    volley()
    assert page.listed("waiting", "key") == ["loop api#dev web#lead"]
    page.ask("dismiss", key="loop api#dev web#lead")
    assert page.listed("waiting", "key") == []
    volley()
    assert page.listed("waiting", "kind") == ["loop"]
    page.ask("send", text="Stop, both of you.", to=[lead.name], type="FACT")
    assert page.listed("waiting", "kind") == []

    asked = lead.send("QUESTION", "Anyone?", to=[dev.name])["id"]
    until(lambda: f"stall {asked}" in page.listed("waiting", "key"))
    dev.reply(asked, "Here.")
    assert "stall" not in page.listed("waiting", "kind")


def test_an_admin_sees_what_passes_between_the_seats_of_other_machines(lab):
    desk, box, laptop = lab.mesh("desk", "box", "laptop")
    one, other, page = box.seat("api#one"), box.seat("api#other"), Visitor(desk)
    sent = one.send("REQUEST", "between us", to=[other.name], direct=True)["id"]
    assert other.spawn("wait", "--once").wait(60) == 0
    until(lambda: [["woke", "woke api@box#other"]] in [item["outcome"] for item in page.flow()])
    [recipient] = page.ask("entry", id=sent)["recipients"]
    assert [hop["state"] for hop in recipient["hops"]] == ["sent", "delivered", "woken"]
    assert recipient["remote"]

    laptop.seat("docs#far")
    until(lambda: "docs@laptop#far" in one.seats())
    laptop.down()
    one.send("REQUEST", "for the laptop", to=["docs@laptop#far"])
    until(lambda: page.listed("strays", "state") == ["unconfirmed"])
    assert page.flow()[0]["outcome"] == [["warn", "no word from laptop yet"]]
    laptop.up()
    until(lambda: page.flow()[0]["outcome"] == [["due", "has not woken docs@laptop#far yet"]])
    assert page.listed("strays", "state") == []


class WithOneAway(Alone):
    def hosts(self):
        return {"away": Host("away", "laptop")}


class History:
    """A node's services alone, with a count of the steps that SQLite takes."""

    def __init__(self):
        self.core = assembly.core(Context(Store(MEMORY), peers=WithOneAway("desk")))
        self.overview, self.store = self.core.overview, self.core.ctx.store
        with self.store.transaction():
            self.seats = [
                self.core.attendance.take(Session("", "/", project=name, seat="x")) for name in "ab"
            ]

    def send(self, text, kind="FACT", by=0, **request):
        with self.store.transaction():
            return self.core.sending.send(self.seats[by], SendRequest(type=kind, text=text, **request)).id

    def page(self, **query):
        return asyncio.run(self.overview.flow.page(flow.Query(**query)))

    def steps(self, work):
        counted = []
        self.store.connection.set_progress_handler(lambda: bool(counted.append(1)), 10)
        work()
        self.store.connection.set_progress_handler(None)
        return len(counted)


@pytest.mark.parametrize("seed", range(4))
def test_pages_in_either_direction_cover_every_entry_once(seed, monkeypatch):
    chance, history = random.Random(seed), History()
    monkeypatch.setattr(flow, "PAGE", chance.randint(1, 5))
    monkeypatch.setattr(flow, "STRETCH", chance.randint(1, 40))
    routine = [chance.random() < 0.6 for _ in range(80)]
    for n, is_routine in enumerate(routine):
        history.send(f"entry {n}", routine=is_routine)
    for forward in (False, True):
        found, edge, page = [], {}, {"more": True}
        while page["more"]:
            page = history.page(forward=forward, **edge)
            edge = {"after": page["high"]} if forward else {"before": page["low"]}
            found = page["items"] + found if forward else found + page["items"]
        shown = [
            each for item in found for each in ([None] * item["fold"] if "fold" in item else [item["text"]])
        ]
        assert shown[::-1] == [None if is_routine else f"entry {n}" for n, is_routine in enumerate(routine)]


def test_no_request_costs_more_as_history_grows(monkeypatch):
    monkeypatch.setattr(flow, "STRETCH", 200)
    history = History()

    def costs():
        for n in range(300):
            history.send("pong", "ANSWER", by=1, re=history.send(f"ping {n}", to=["b#x"]))
        queries = ({}, {"type": "CALL"}, {"room": "@"}, {"seat": "operator"})
        pages = [history.steps(lambda query=query: history.page(**query)) for query in queries]
        return [history.steps(history.overview.state), *pages]

    history.core.ctx.settings = Settings(send_budget=0, loop_limit=0)
    early, late = costs(), costs()
    assert all(0 < after <= before * 1.1 + 2 for before, after in zip(early, late, strict=True)), (
        early,
        late,
    )
