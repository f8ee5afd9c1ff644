"""Real node and relay processes, killed, restored, cloned and wiped."""

import random
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.machines import until
from tests.support.relays import Relay
from tieline.errors import TimedOut, Unavailable

UNLIMITED = {"send_budget": 10**9, "device_budget": 10**9}


def seated(machine, name, *others):
    """A seat that the other machines know."""
    seat = machine.seat(name)
    for other in others:
        known = name.replace("#", f"@{machine.name}#")
        until(lambda other=other, known=known: known in other.operator().seats(), f"word of {name}")
    return seat


def drain(seat, count):
    """What the inbox gives until that many entries have come."""
    entries = []
    until(lambda: entries.extend(seat.inbox(limit=500)) or len(entries) >= count, f"{count} entries", 120)
    return entries


def texts(entries):
    return [entry["text"] for entry in entries]


def peer(machine, host):
    return next(each for each in machine.call("Peers")["peers"] if each["host"] == host)


def confirmed(machine, host):
    until(lambda: not peer(machine, host)["backlog"], f"{host}'s receipt", 120)


@pytest.fixture
def linked(lab):
    desk, box = lab.mesh("desk", "box", **UNLIMITED)
    return desk, box, seated(desk, "web#lead", box), seated(box, "api#dev", desk)


def test_every_accepted_entry_arrives_once_while_either_node_is_killed_at_random(linked):
    desk, box, _, reader = linked
    writers = [desk.seat(f"web#writer{n}") for n in range(8)]
    chance, done, accepted, retried = random.Random(1), threading.Event(), {}, []

    def write(seat):
        """A send whose answer was lost is repeated under its request id, as every client does."""
        n = 0
        while not done.is_set():
            text = f"{seat.name} {(n := n + 1)}"
            while True:
                try:
                    accepted[text] = seat.send("QUESTION", text, to=["api@box#dev"], request_id=text)["id"]
                    break
                except Unavailable:
                    retried.append(text)
                    time.sleep(0.05)
            time.sleep(0.02)

    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(write, seat) for seat in writers]
        try:
            for victim in chance.sample([desk, box] * 3, 6):
                had = reader.call("Inbox", peek=True, limit=1)["remaining"]
                until(lambda had=had: reader.call("Inbox", peek=True, limit=1)["remaining"] > had, "a flow")
                time.sleep(chance.uniform(0, 0.2))
                victim.kill()
                victim.up()
        finally:
            done.set()
            desk.up()
        for each in running:
            each.result()
    confirmed(desk, "box")
    arrived = drain(reader, len(accepted))
    assert retried and Counter((e["text"], e["id"]) for e in arrived) == Counter(accepted.items())
    for seat in writers:
        numbers = [int(text.split()[1]) for text in texts(arrived) if text.startswith(seat.name)]
        assert numbers == sorted(numbers)


def restore(machine, backup):
    machine.lose_state()
    machine.run("restore", backup)
    machine.up()


def test_a_restored_sender_is_heard_again_and_repeats_nothing(linked):
    desk, _, writer, reader = linked
    writer.send("FACT", "before")
    desk.run("backup", backup := desk.root / "backup")
    for n in range(3):
        writer.send("FACT", f"forgotten {n}")
    assert len(drain(reader, 4)) == 4
    restore(desk, backup)
    desk.run("peers", "--confirm")
    sent = writer.send("FACT", "after", to=["api@box#dev"])
    until(lambda: writer.states(sent["id"]) == {"api@box#dev": "delivered"}, "its delivery")
    assert texts(reader.inbox()) == ["after"]


def test_a_restored_recipient_is_refilled(linked):
    desk, box, writer, reader = linked
    box.run("backup", backup := box.root / "backup")
    read = writer.send("QUESTION", "was read", to=["api@box#dev"])
    drain(reader, 1)
    until(lambda: writer.states(read["id"]) == {"api@box#dev": "read"}, "the mark")
    unread = writer.send("QUESTION", "was not read", to=["api@box#dev"])
    confirmed(desk, "box")
    restore(box, backup)
    (wakeup,) = reader.stream("Wait", once=True, timeout=60)
    assert [entry["id"] for entry in wakeup["entries"]] == [unread["id"]]
    assert {e["text"]: e["redelivered"] for e in drain(reader, 2)} == {"was read": True, "was not read": True}


def test_a_cloned_machine_is_reported_and_neither_twin_loses_mail(lab, linked):
    desk, box, writer, reader = linked
    box.down()
    twin = lab.machine("box", up=False, **UNLIMITED)
    shutil.copytree(box.home.path, twin.home.path, ignore=shutil.ignore_patterns("run", "node.*"))
    box.up()
    twin.up()
    sent = []

    def reported():
        sent.append(writer.send("FACT", f"entry {len(sent)}")["id"])
        for machine in box, twin:
            machine.run("sync", "--timeout", "1s", code=None)
        return "leave --clone" in (peer(desk, "box").get("fault") or "")

    until(reported, "word of the clone", 120)
    for seat in reader, twin.seat("api#dev"):
        assert [entry["id"] for entry in drain(seat, len(sent))] == sent


def through_a_relay(lab):
    """Neither node listens."""
    relay = Relay(lab)
    desk, box = (lab.machine(name, **UNLIMITED) for name in ("desk", "box"))
    desk.call("Adopt", code=relay.code)
    box.call("Join", code=desk.call("Invite", host="box")["code"])
    return relay, desk, box, seated(desk, "web#lead", box), seated(box, "api#dev", desk)


def test_20_mb_written_offline_arrives_once_though_the_relay_restarts_with_an_empty_disk(lab):
    relay, desk, box, writer, reader = through_a_relay(lab)
    box.down()
    relay.stop()
    chance = random.Random(2)
    written = [chance.randbytes(100_000).hex() for _ in range(100)]
    sent = [writer.send("REQUEST", text, tldr="data", to=["api@box#dev"])["id"] for text in written]
    relay.start()
    until(lambda: writer.states(sent[-1]) == {"api@box#dev": "carried"}, "the relay to hold it all")
    relay.kill()
    shutil.rmtree(relay.machine.home.path)
    relay.start()
    desk.call("Adopt", code=relay.code)
    box.up()
    box.run("sync", "--timeout", "1s", code=None)
    assert texts(drain(reader, 100)) == written
    confirmed(desk, "box")
    assert not reader.inbox()


def test_a_64_mib_file_does_not_delay_a_question_and_resumes_after_a_kill(linked):
    desk, box, writer, reader = linked
    data = random.Random(3).randbytes(64 << 20)
    (path := desk.root / "large.bin").write_bytes(data)
    box.down()
    sent = writer.send("FACT", "the dump", to=["api@box#dev"], attach=[str(path)])["id"]
    writer.send("QUESTION", "ready?", to=["api@box#dev"])

    def received():
        return writer.call("Status", id=sent)["recipients"][0]["file_bytes"]

    box.up()
    until(received, "the first piece")
    box.kill()
    desk.down()
    box.up()
    assert sorted(texts(reader.inbox())) == ["ready?", "the dump"]
    with pytest.raises(TimedOut, match=r"Only [1-9].* bytes have arrived"):
        reader.call("Save", id=sent, folder=str(box.root / "saved"))
    desk.up()
    until(lambda: received() == len(data), "the whole file", 120)
    (saved,) = reader.call("Save", id=sent, folder=str(box.root / "saved"))["files"]
    assert Path(saved).read_bytes() == data


def test_a_machine_that_leaves_and_joins_again_sends_nothing_of_its_past(linked):
    desk, box, reader, writer = linked
    writer.send("FACT", "first life")
    drain(reader, 1)
    box.call("Leave")
    writer.send("FACT", "while unpaired")
    box.call("Join", code=desk.call("Invite", host="box")["code"])
    writer.send("FACT", "second life")
    confirmed(box, "desk")
    assert texts(reader.inbox()) == ["second life"]
    assert "set aside" not in desk.run("log").stdout
