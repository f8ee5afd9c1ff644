"""tieline as the rows use it: real nodes, driven through the Python client."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bench import texts
from tests.support.machines import until
from tests.support.relays import Relay
from tieline import Client, TielineError

SETTINGS = {"send_budget": 10**6}  # It is charged as usual, and never runs out.
WRITERS = 8


def client(machine, name):
    project, _, seat = name.partition("#")
    made = Client(home=machine.home.path, project=project, seat=seat)
    made.whoami()
    return made


class Route:
    """Writers on one node and a reader on the same one, on one that it links with, or behind a relay."""

    def __init__(self, lab, shape, settings=SETTINGS):
        self.near = self.far = lab.machine("desk", listen=shape == "direct", **settings)
        self.relay = Relay(lab) if shape == "relay" else None
        if self.relay:
            self.near.run("adopt", self.relay.code)
        if shape != "local":
            self.far = lab.machine("box", **settings)
            self.far.run("join", self.near.call("Invite", host="box")["code"], "--timeout", "60s")
        self._writers = [client(self.near, f"web#writer{number}") for number in range(WRITERS)]
        self._reader, self._woken = self.far.seat("api#reader"), None
        until(lambda: any(seat.project == "api" for seat in self._writers[0].agents().seats), "the card")

    def wake(self):
        """Seconds from the start of a send until the waiting reader has its wake-up."""
        if self._woken is None:
            self._woken = queue.SimpleQueue()
            threading.Thread(target=self._listen, daemon=True).start()
        text, began = texts.text(), time.perf_counter()
        sent = self._writers[0].send("QUESTION", text, to="api#reader", direct=True)
        id, at = self._woken.get(timeout=60)
        assert id == sent.id
        assert self._reader.inbox()
        return at - began

    def write(self, count):
        def work(writer):
            for _ in range(count // WRITERS):
                writer.send("FACT", texts.text(), to="api#reader", direct=True)

        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(work, self._writers))

    def flush(self):
        """Returns once the relay, if there is one, holds all that was written."""
        if self.relay:
            self._writers[0].sync(timeout=600)

    def received(self):
        return self._reader.call("Whoami")["unread"]

    def stop_reader(self):
        self.far.down()

    def start_reader(self):
        self.far.up()

    def kill_hub(self):
        self.relay.kill()

    def start_hub(self):
        self.relay.start()

    def close(self):
        """Before the lab kills the nodes, which a waiting client would start again."""
        if self._woken:
            self._reader.call("Release")

    def _listen(self):
        with suppress(TielineError), client(self.far, "api#reader") as reader:
            for wakeup in reader.wait():
                self._woken.put((wakeup.entries[0].id, time.perf_counter()))
