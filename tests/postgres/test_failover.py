"""Real nodes, HAProxy as it ships, two relay processes and PostgreSQL."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.machines import free_port, until
from tests.support.relays import Relay, balance


def test_every_entry_arrives_once_though_a_relay_is_killed_and_the_database_crashes(lab, server, url):
    front = f"127.0.0.1:{free_port()}"
    relays = [Relay(lab, "--behind-balancer", "--address", front, "--database", url) for _ in range(2)]
    balance(lab, front, *relays)
    desk, box, lap = machines = [lab.machine(name, send_budget=0) for name in ("desk", "box", "lap")]
    desk.call("Adopt", code=relays[0].code)
    for machine in (box, lap):
        machine.call("Join", code=desk.call("Invite", host=machine.name)["code"])
    seats = [machine.seat(f"{machine.name}#dev") for machine in machines]
    for seat in seats:
        until(lambda seat=seat: len(seat.seats()) == 3, "every seat to be known")

    sent, got, stop = [], {seat: [] for seat in seats}, threading.Event()

    def talk():
        for number, seat in enumerate(itertools.cycle(seats)):
            if stop.wait(0.02):
                return
            sent.append((seat, seat.send("FACT", f"entry {number}")["id"]))

    def owed():
        for seat in seats:
            got[seat] += [entry["id"] for entry in seat.inbox(limit=1000)]
        return {(seat, id) for author, id in list(sent) for seat in seats if seat is not author} - {
            (seat, id) for seat in seats for id in got[seat]
        }

    def flowing():
        """Every seat gets entries that both others write from now on."""
        start = len(sent)
        until(lambda: len(sent) >= start + 12 or talking.done(), "more entries")
        fresh = {id for _, id in sent[start : start + 12]}
        until(lambda: not fresh & {id for _, id in owed()}, "those entries")

    def links(relay):
        return len(relay.events("link_up")) - len(relay.events("link_down"))

    with ThreadPoolExecutor(1) as pool:
        talking = pool.submit(talk)
        try:
            flowing()
            victim, survivor = sorted(relays, key=links, reverse=True)
            assert links(victim)
            victim.kill()
            flowing()
            assert links(survivor) == 3
            victim.start()
            server.crash()
            try:
                during = len(sent)
                until(lambda: len(sent) >= during + 12 or talking.done(), "entries during the outage")
                author, id = sent[-1]
                assert set(author.states(id).values()) == {"unsent"}
            finally:
                server.start()
            flowing()
        finally:
            stop.set()
        talking.result()

    until(lambda: not owed(), "every entry")
    for machine in machines:
        until(lambda m=machine: not any(peer["backlog"] for peer in m.call("Peers")["peers"]), "receipts")
    owed()
    for seat in seats:
        assert Counter(got[seat]) == Counter(id for author, id in sent if author is not seat)
    assert [relay.process.poll() for relay in relays] == [None, None]
    assert not any("Traceback" in relay.log() for relay in relays)
    assert survivor.events("database_lost") and survivor.events("database_back")
