"""When a real relay is wiped, out of room or out of disk, `status`, `peers` and `doctor` say so."""

import resource
import shutil

from tests.support.machines import until
from tests.support.relays import Relay


def test_the_true_cause_is_given_when_a_relay_is_full_cannot_write_or_is_wiped(lab):
    relay = Relay(lab, "--quota", "1M")
    desk, box = lab.machine("desk"), lab.machine("box")
    lead, _ = desk.seat("web#lead"), box.seat("api#dev")
    desk.call("Adopt", code=relay.code)
    box.call("Join", code=desk.call("Invite", host="box")["code"], timeout=60)
    until(lambda: "api@box#dev" in lead.seats(), "the card of box")

    def send(text):
        return lead.send("FACT", text, to=["api@box#dev"], tldr="News.")["id"]

    def all_say(entry, words):
        until(lambda: words in lead.run("status", entry).stdout, words)
        assert lead.states(entry) == {"api@box#dev": "unsent"}
        assert all(words in peer["fault"] for peer in desk.call("Peers")["peers"])
        assert sum(words in finding["text"] for finding in desk.call("Doctor")["findings"]) == 2

    # No file of the relay's may be written, while box is still in contact.
    resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    all_say(send("No disk."), "relay cannot store mail")
    box.down()
    relay.kill()
    relay.start()

    carried, *_, last = (send(f"{n} {'word ' * 40_000}") for n in range(7))
    all_say(last, "relay is full")
    assert lead.states(carried) == {"api@box#dev": "carried"}

    relay.kill()
    shutil.rmtree(relay.machine.home.path)
    relay.start()
    all_say(carried, "relay shows another certificate")
