"""What one machine may cause on another, which that one alone decides."""

from dataclasses import replace

import pytest

from tests.support.bus import Bus
from tieline import Invalid, NotFound
from tieline.rules.authority import Power
from tieline_proto.node_pb2 import TrustRequest


@pytest.fixture
def pair():
    bus = Bus("desk", "box")
    desk, box = bus.nodes
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    return bus, lead, dev


def trust(node, host, **changes):
    node.do(
        lambda: node.core.delivering.heed_trust(
            node.core.trust.change(TrustRequest(host=host, **changes)).device
        )
    )


def explanation(bus, sender, sent):
    bus.sync()
    return sender.status(sent["id"])["api@box#dev"]["explanation"]


def test_without_wake_mail_arrives_whole_wakes_nobody_and_its_sender_is_told_why(pair):
    bus, lead, dev = pair
    trust(dev.node, "desk", deny=["wake"])
    sent = lead.send("QUESTION", "Which port? " * 120, to="api", interrupt=True)
    assert "denies `wake`" in explanation(bus, lead, sent)
    assert dev.woken() == [] and not dev.inbox()[0]["clipped"]

    answer = dev.reply(sent["id"], "8080")
    trust(dev.node, "desk", allow=["wake"])
    again = lead.send("QUESTION", "Which host?", to="api")
    bus.sync()
    assert lead.woken() == [answer["id"]] and dev.woken() == [again["id"]]


@pytest.mark.parametrize(
    ("role", "changes", "interrupts"),
    [
        ("member", {}, True),
        ("member", {"deny": ["interrupt"]}, False),
        ("guest", {}, False),
        ("guest", {"allow": ["interrupt"]}, True),
    ],
)
def test_without_interrupt_a_wake_up_waits_for_the_turns_end(pair, role, changes, interrupts):
    bus, lead, dev = pair
    lead.node.terms = {"role": role, "rooms": {"main"}}
    trust(dev.node, "desk", **changes)
    dev.activity("busy")
    sent = lead.send("REQUEST", "Stop!", to="api@box", interrupt=True)
    assert ("denies `interrupt`" not in explanation(bus, lead, sent)) == interrupts
    assert dev.woken() == [sent["id"]] * interrupts
    dev.activity("idle")
    assert dev.woken() == [sent["id"]] * (not interrupts)


@pytest.mark.parametrize("power", ["wake", "interrupt"])
def test_a_denial_also_holds_for_mail_that_waits(pair, power):
    bus, lead, dev = pair
    dev.activity("needs_user")
    sent = lead.send("REQUEST", "Stop!", to="api", interrupt=True)
    bus.sync()
    trust(dev.node, "desk", deny=[power])
    dev.activity("busy" if power == "interrupt" else "idle")
    assert dev.woken() == [] and f"denies `{power}`" in explanation(bus, lead, sent)


def test_a_choice_is_bound_to_the_device_and_not_to_its_name(pair):
    _, _, dev = pair
    box = dev.node
    trust(box, "desk", allow=["approve"])
    (held,) = box.core.trust.holders(Power.APPROVE)
    box.hosts = lambda: {"another": replace(held, device="another")}
    assert box.core.trust.holders(Power.APPROVE) == [] and not box.core.trust.may("desk", Power.APPROVE)


def test_start_is_granted_for_one_project_and_a_denial_takes_that_back(pair):
    box = pair[2].node
    box.do(box.core.trust.grant_start, "api", ["", "desk"])
    assert [box.core.trust.may("desk", Power.START, project) for project in ("api", "web")] == [True, False]
    assert box.core.trust.table().machines[0].projects == ["api"]
    trust(box, "desk", deny=["start"])
    assert not box.core.trust.may("desk", Power.START, "api") and box.core.trust.may("", Power.START, "api")


def test_a_mistake_is_named_and_changes_nothing(pair):
    box = pair[2].node
    for error, cause, host, changes in [
        (NotFound, "Did you mean desk", "dsek", {"deny": ["wake"]}),
        (Invalid, "this machine", "box", {"deny": ["wake"]}),
        (Invalid, "not a power", "desk", {"deny": ["wake", "fly"]}),
        (Invalid, "both", "desk", {"deny": ["wake"], "allow": ["Wake"]}),
    ]:
        with pytest.raises(error, match=cause):
            trust(box, host, **changes)
    assert box.core.trust.may("desk", Power.WAKE)


def test_the_command_shows_and_changes_the_table_which_outlives_a_restart(lab):
    desk, box = lab.mesh("desk", "box")
    assert box.run("trust").stdout.split()[6:] == ["desk", "admin", "yes", "yes", "no", "no"]
    box.run("trust", "Desk", "--deny", "wake,interrupt", "--allow", "approve")
    box.kill()
    assert box.run("trust").stdout.split()[-4:] == ["no", "no", "yes", "no"]
    assert desk.run("trust").stdout.split()[-4:] == ["yes", "yes", "no", "no"]
    assert "desk is denied wake" in box.run("log").stdout


def test_a_send_does_not_claim_what_the_other_machine_denies(pair):
    bus, lead, dev = pair
    trust(dev.node, "desk", deny=["wake"])
    bus.sync()
    sent = lead.send("QUESTION", "Which port?", to="api")
    assert sent["wakes"] == [] and "denies `wake`" in " ".join(sent["notices"])
    assert not lead.node.core.presence.is_free(lead.node.core.directory.of_project("api")[0])

    trust(dev.node, "desk", allow=["wake"], deny=["interrupt"])
    dev.activity("busy")
    bus.sync()
    sent = lead.send("REQUEST", "Stop!", to="api", interrupt=True)
    notices = " ".join(sent["notices"])
    assert sent["wakes"] == ["api@box#dev"] and "held until" in notices and "denies `interrupt`" in notices
