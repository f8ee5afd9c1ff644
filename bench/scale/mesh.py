"""One mesh of real nodes, each with one seat, that reach one another only through a relay."""

import time

import psutil

from bench import measure
from bench.scale.meter import Meter, beyond, memory, report
from tests.support.machines import until
from tests.support.relays import Relay
from tieline_relay.sync.limits import HEARTBEAT

TEXT = "word " * 200
DEVICES, BROADCASTS, DIRECTS = 50, 10, 100


def mesh(lab, run):
    """CPU time and traffic in a mesh of 50 nodes and a relay on SQLite"""
    count = DEVICES
    relay = Relay(lab)
    admin, *members = machines = [lab.machine(f"m{number}", send_budget=0) for number in range(count)]
    seats = [machine.seat(f"p{number}#dev") for number, machine in enumerate(machines)]
    nodes = [psutil.Process(machine.pid) for machine in machines]
    carrier, alone = [psutil.Process(relay.process.pid)], memory(nodes) / count
    # The sender is a member, so the admin gets a copy of its direct entries.
    meter = Meter(sender=lambda: nodes[1:2], others=lambda: nodes[:1] + nodes[2:], relay=lambda: carrier)

    def admit(newcomers):
        for member in newcomers:
            member.call("Join", code=admin.call("Invite", host=member.name)["code"])
        settle(meter)

    admin.call("Adopt", code=relay.code)
    admit(members[: count // 10 - 1])
    few = manage(admin, members[0], meter)
    admit(members[count // 10 - 1 : -1])
    with meter.spent() as spent:
        admit(members[-1:])
    report("admitting the last node", spent, 1)
    for seat in seats:
        until(lambda seat=seat: len(seat.seats()) == count, "every seat to be known", 600)

    before = traffic(relay)
    with meter.spent() as idle:
        time.sleep(HEARTBEAT)
    report("idle, of one core", idle, idle["wall"], "%")
    moved = (traffic(relay) - before) / idle["wall"] / count
    print(f"  idle traffic: {moved:.0f} bytes a second for each node, both ways together", flush=True)
    measure.judge("idle traffic of a node, in a day", moved * 86_400 / 1e6, 10, "MB")

    sender, recipient = seats[1], seats[2]
    for _ in range(run.trials):
        with meter.spent() as spent:
            for _ in range(BROADCASTS):
                sender.send("FACT", TEXT)
                settle(meter)
        report("a room entry of 1 kB", beyond(idle, spent), BROADCASTS)
    for seat in seats[2:]:
        assert len(seat.inbox(limit=1000)) == BROADCASTS * run.trials
    settle(meter)
    with meter.spent() as spent:
        for _ in range(DIRECTS):
            sender.send("FACT", TEXT, to=[f"{recipient.name.replace('#', '@m2#')}"], direct=True)
            time.sleep(0.05)
        settle(meter)
    report("a direct entry of 1 kB", beyond(idle, spent), DIRECTS)
    assert len(recipient.inbox(limit=1000)) == DIRECTS
    print(f"  memory: a node {alone:.0f} MB alone and {memory(nodes) / count:.0f} MB now", flush=True)
    for what, seconds in manage(admin, members[0], meter).items():
        times = f"{measure.spoken(few[what])}, {measure.spoken(seconds)}"
        measure.show(f"{what}, among {count // 10} and {count} devices", times)
    assert not lab.faults()


def manage(admin, member, meter):
    """How long the person waits for each request. `rename` and `role` wait until the others have heard."""
    person, host = admin.operator(), member.name
    requests = {
        "trust": lambda: person.call("Trust"),
        "trust --allow": lambda: person.call("Trust", host=host, allow=["interrupt"]),
        "invites": lambda: person.call("Invites"),
        "rename": lambda: person.call("Rename", host=host, name="renamed"),
        "role": lambda: person.call("SetRole", host="renamed", role="admin"),
    }
    times = {}
    for what, work in requests.items():
        times[what] = measure.timed(work)
        settle(meter)
    person.call("SetRole", host="renamed", role="member")
    person.call("Rename", host="renamed", name=host)
    settle(meter)
    return times


def traffic(relay):
    time.sleep(5)  # Metrics are sampled this often.
    return relay.metric("tieline_relay_traffic_bytes_total")


def settle(meter):
    """Waits until the relay has had nothing to do for a moment."""
    while True:
        with meter.spent() as spent:
            time.sleep(0.3)
        if spent["relay"] < 0.005:
            return
