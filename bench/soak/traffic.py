"""Seats that write and read all the time, and the account of what each should have read."""

import itertools
import threading
import time
from collections import Counter
from contextlib import suppress

from bench import texts
from tieline import errors, local


class Traffic:
    def __init__(self, seats, rate, random):
        """`seats` maps each full name to its caller. `rate` is entries a second, of all seats together."""
        self._seats, self._gap, self._random = seats, len(seats) / rate, random
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._writing, self._reading = threading.Event(), threading.Event()
        self.accepted, self.owed, self.read, self.faults = 0, set(), Counter(), []

    def start(self):
        self._writers = self._threads(self._write, self._writing)
        self._readers = self._threads(self._read, self._reading)

    def stop_writing(self):
        _end(self._writing, self._writers)

    def stop_reading(self):
        _end(self._reading, self._readers)

    def missing(self):
        with self._lock:
            return self.owed - self.read.keys()

    def doubled(self):
        return [pair for pair, times in self.read.items() if times > 1]

    def strays(self):
        return self.read.keys() - self.owed

    def _threads(self, step, going):
        def run(name):
            while going.is_set():
                try:
                    step(name, self._seats[name])
                except Exception as error:
                    self.faults.append(f"{name}: {error!r}")
                    time.sleep(1)

        going.set()
        threads = [threading.Thread(target=run, args=[name], daemon=True) for name in self._seats]
        for thread in threads:
            thread.start()
        return threads

    def _write(self, name, seat):
        time.sleep(self._random.expovariate(1 / self._gap))
        others, number = [other for other in self._seats if other != name], next(self._numbers)
        to = [self._random.choice(others)]
        request, readers = self._random.choice(
            [({"to": to, "direct": True}, to), ({"to": to}, others), ({}, others)]
        )
        kind = self._random.choice(["FACT", "QUESTION"])
        _repeated(seat, "Send", type=kind, text=texts.numbered(number), **request)
        with self._lock:
            self.accepted += 1
            self.owed.update((reader, number) for reader in readers)

    def _read(self, name, seat):
        page = _repeated(seat, "Inbox")
        for entry in page["entries"]:
            if entry["kind"] == "message":
                written = texts.numbered(number := int(entry["text"].split()[0]))
                if entry["text"] != (written[: len(entry["text"])] if entry["clipped"] else written):
                    self.faults.append(f"{name} read entry {number} changed")
                with self._lock:
                    self.read[name, number] += 1
        if not page["remaining"]:
            with suppress(errors.TimedOut, errors.Interrupted, local.NotRunning):
                list(seat.stream("Wait", once=True, timeout=2))


def _repeated(seat, method, **request):
    """As the command does: the same request id, until a node answers."""
    key, deadline = local.request_id(), time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(errors.Interrupted, local.NotRunning):
            return seat.call(method, request_id=key, **request)
        time.sleep(0.2)
    raise TimeoutError(f"no node answered {method}")


def _end(going, threads):
    going.clear()
    for thread in threads:
        thread.join()
