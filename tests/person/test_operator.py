"""One person at several machines, and asks with choices."""

import json
import sys

import pytest

from tests.harness.clients import Bridge
from tests.support.bus import Bus
from tests.support.machines import until
from tieline.errors import Invalid, TooLarge
from tieline.rules import emitting
from tieline_proto.events_pb2 import Address, Entry


@pytest.fixture
def bus():
    made = Bus("desk", "laptop", "box", "other")
    for node, role in zip(made.nodes, ("admin", "admin", "member", "member"), strict=True):
        node.terms["role"] = role
    return made


def listing(bus, ask):
    bus.sync()
    return [
        node.name for node in bus.nodes if ask in [one["id"] for one in node.operator().pending()["owed"]]
    ]


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize(("asker", "to"), [(2, "operator"), (3, "operator@box")])
@pytest.mark.parametrize("answerer", range(3))
def test_an_ask_waits_on_its_machine_and_every_admins_until_it_is_answered_on_any(
    bus, asker, to, answerer, direct
):
    dev = bus.nodes[asker].seat("api#dev")
    bus.sync()
    ask = dev.send("QUESTION", "Which port?", to, direct=direct)["id"]
    assert listing(bus, ask) == ["desk", "laptop", "box"]
    bus.nodes[answerer].operator().reply(ask, "8080")
    assert listing(bus, ask) == [] and dev.texts() == ["8080"]


@pytest.mark.parametrize(
    ("choices", "typed", "meant"),
    [
        (["Round up", "Round down"], " 2\n", "Round down"),
        (["Round up", "Round down"], "3", "3"),
        (["Round up", "Round down"], "2, but log it", "2, but log it"),
        (["8080", "9090"], "2", "9090"),
        (["2", "4", "8"], "2", "2"),
        (["", "Only\nthis", "Only this"], "1", "Only this"),
    ],
)
def test_a_number_picks_a_choice_unless_it_could_be_one(bus, choices, typed, meant):
    dev, person = bus.nodes[2].seat("api#dev"), bus.nodes[0].operator()
    ask = dev.send("QUESTION", "Which?", "operator", choices=choices)["id"]
    bus.sync()
    person.pending()
    assert ("  1. " in person.words("Pending")) == ("2" not in choices)
    person.reply(ask, typed)
    bus.sync()
    assert dev.texts() == [meant]


def test_choices_are_few_short_and_only_for_a_person_and_go_when_the_ask_is_erased(bus):
    box = bus.nodes[2]
    dev, _ = box.seat("api#dev"), box.seat("web#peer")
    for kind, to in [("FACT", "operator"), ("QUESTION", "web#peer"), ("QUESTION", ())]:
        with pytest.raises(Invalid, match="to `operator`"):
            dev.send(kind, "Which?", to, choices=["A", "B"])
    for choices in (list("abcdefghij"), ["x" * 101]):
        with pytest.raises(TooLarge, match="9 choices of 100"):
            dev.send("QUESTION", "Which?", "operator", choices=choices)
        entry = Entry(
            seat="api#dev", type="QUESTION", text="?", to=[Address(seat="operator")], choices=choices
        )
        assert "malformed" in emitting.entry_fault(entry, box.me().party, box.me().party)
    ask = dev.send("QUESTION", "Which?", "operator", choices=["A", "B"])["id"]
    dev.withdraw(ask, erase=True)
    assert dev.show(ask)["choices"] == []


def test_the_person_waits_for_and_answers_another_machines_asks_from_a_shell_or_python(lab):
    desk, box = lab.mesh("desk", "box")
    waiting = desk.spawn("wait", "--operator", "--once", "--json")
    choices = ("--choice", "Up, always", "--choice", "Down")
    asking = box.spawn("ask", "operator", "Round how?", *choices, "--json", env={"TIELINE_SEAT": "dev"})
    (ask,) = json.loads(waiting.communicate(timeout=60)[0])["entries"]
    assert '  1. "Up, always"\n  2. "Down"' in desk.run("pending", "--operator").stdout
    assert desk.json("reply", ask["id"], "1")["from"] == "operator"
    answer = json.loads(asking.communicate(timeout=60)[0])
    assert (answer["from"], answer["text"]) == ("operator@desk", "Up, always")

    Bridge(box, TIELINE_SEAT="dev").use(
        "send", type="QUESTION", text="Ship?", to=["operator"], choices=["Yes", "No"]
    )
    script = (
        "from tieline.client import Client\n"
        "person = Client(operator=True)\n"
        "(ask,) = next(person.wait(once=True, timeout=60)).entries\n"
        "person.reply(ask.id, ask.choices[1])\n"
        "Client(seat='py').send('QUESTION', 'And?', to='operator', choices=['More'])\n"
        "assert next(person.wait(once=True, timeout=60)).entries[0].choices == ['More']\n"
    )
    assert lab.start([sys.executable, "-c", script], env=desk.env, cwd=desk.cwd).wait(120) == 0
    until(lambda: not box.json("pending", "--operator")["owed"], "the answer at the box")
    assert "Nothing woke you" in desk.fails("wait", "--operator", "--timeout", "0.2", code=3)
