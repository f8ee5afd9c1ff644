"""What size does to cost: a long history, and ten times the seats, rooms and waiting clients."""

import json
import selectors
import time
from contextlib import ExitStack

from bench import measure, ours, stores, texts
from bench.latency import PAUSE
from bench.measure import timed
from bench.stores import NEW, ROOM_SEATS, TENFOLD, USUAL, seat_name
from tests.harness.clients import Bridge
from tests.support.machines import free_port, until


def warm(lab, run):
    """Warm send and inbox, by the entries already stored"""
    trials, sizes = {}, (NEW, USUAL, TENFOLD)
    for size in sizes:
        desk, _ = stores.machine(lab, run, size)
        trials |= {(what, size): trial for what, trial in _warm_trials(desk).items()}
    times = measure.medians(measure.in_turns(500, trials))
    for what in dict.fromkeys(what for what, _ in times):
        measure.show_times({f"{what} at {size.entries:,}": times[what, size] for size in sizes})
        if what.startswith("MCP"):
            measure.judge("1,000,000 against 100", times[what, TENFOLD] / times[what, NEW], 1.25)
            measure.judge("the aim", times[what, TENFOLD] * 1e3, 4, "ms")


def _warm_trials(desk):
    writer, reader = (Bridge(desk.seat(seat_name(number))) for number in (0, 1))
    one, other = (ours.client(desk, seat_name(number)) for number in (2, 3))

    def send(use, number):
        return lambda: timed(use, type="QUESTION", text=texts.text(), to=[seat_name(number)], direct=True)

    def inbox(has_mail):
        began = time.perf_counter()
        assert has_mail()
        return time.perf_counter() - began

    return {
        "MCP send": send(lambda **arguments: writer.use("send", **arguments), 1),
        "MCP inbox": lambda: inbox(lambda: len(reader.use("inbox")) > texts.LENGTH),
        "Python client send": send(one.send, 3),
        "Python client inbox": lambda: inbox(lambda: other.inbox().entries),
    }


def tenfold(lab, run):
    """50 seats, 5 rooms, 100,000 entries and 50 waiting clients, beside ten times each"""
    with ExitStack() as stack:
        crowds = [Crowd(lab, run, size, stack) for size in (USUAL, TENFOLD)]
        trials = {(what, crowd): trial for crowd in crowds for what, trial in crowd.trials().items()}
        times = measure.medians(measure.in_turns(20, trials, PAUSE))
        rows = {"start of the node": [measure.spoken(crowd.start) for crowd in crowds]}
        rows |= {what: [measure.spoken(times[what, crowd]) for crowd in crowds] for what, _ in times}
        pids = [crowd.desk.pid for crowd in crowds]
        rows["memory"] = [f"{measure.megabytes(pid):.0f} MB" for pid in pids]
        time.sleep(6)  # The word index catches up.
        rows["at rest, of a core"] = [f"{share:.2f}%" for share in measure.idle_share(pids, 20)]
        for what, (usual, large) in rows.items():
            measure.show(what, f"{usual:>12}{large:>12}")


class Crowd:
    """A node whose every seat is waiting, each on a connection of its own. It has one peer."""

    def __init__(self, lab, run, size, stack):
        self.desk, self.start = stores.machine(lab, run, size)
        self.seats = [self.desk.seat(seat_name(number)) for number in range(size.seats)]
        self.desk.up("--listen", f"127.0.0.1:{free_port()}")
        box = lab.machine("box")
        box.call("Join", code=self.desk.call("Invite", host="box")["code"])
        self.afar = box.seat("far#seat")
        self.waits = stack.enter_context(selectors.DefaultSelector())
        for seat in self.seats:
            response = stack.enter_context(seat._post("Wait", {}))
            self.waits.register(response.connection, selectors.EVENT_READ, (seat, response))
        until(lambda: sum(s["wakeable"] for s in self.afar.seats().values()) == size.seats, "the waits")
        self.desk.operator().call("Rooms", action="create", room="everyone")
        for seat in self.seats:
            seat.call("Rooms", action="join", room="everyone")

    def trials(self):
        seat = self.seats[0]
        old = seat.call("History", limit=100)["entries"][0]["id"]
        return {
            "send, until one seat is woken": lambda: self._wake(1, to=[self.seats[1].name], direct=True),
            "broadcast, until a room of 10 is woken": lambda: self._wake(ROOM_SEATS - 1, room="room0"),
            "broadcast, until every seat is woken": lambda: self._wake(len(self.seats) - 1, room="everyone"),
            "a new focus, until the peer lists it": lambda: timed(self._focus),
            "history": lambda: timed(seat.call, "History"),
            "search, a common word": lambda: timed(seat.call, "Search", words=texts.WORDS[50]),
            "search, a rare word": lambda: timed(seat.call, "Search", words=texts.WORDS[-1]),
            "status": lambda: timed(seat.call, "Status", id=old),
            "pending": lambda: timed(seat.call, "Pending"),
            "agents": lambda: timed(seat.call, "Agents"),
            "stats": lambda: timed(seat.call, "Stats"),
        }

    def _focus(self):
        self.seats[0].call("Focus", text=(focus := f"Step {time.monotonic_ns()}"))
        name = self.seats[0].name.replace("#", "@desk#")
        measure.wait_for(lambda: self.afar.seats()[name]["focus"] == focus, "the card")

    def _wake(self, count, **request):
        woken, began = [], time.perf_counter()
        sent = self.seats[0].send("QUESTION", texts.text(), **request)
        while len(woken) < count:
            ready = self.waits.select(60)
            assert ready, "no wake-up came"
            for seat, response in (key.data for key, _ in ready):
                assert json.loads(response.chunk())["result"]["entries"][0]["id"] == sent["id"]
                woken.append(seat)
        seconds = time.perf_counter() - began
        self.seats[0].call("Withdraw", id=sent["id"])
        for seat in woken:
            seat.inbox()
        return seconds
