"""What one seat's large request costs another: its longest wait for `whoami`, and the node's memory."""

import asyncio
import itertools
import multiprocessing
import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil

from bench import measure, ours, texts
from tests.support.machines import free_port
from tieline import limits
from tieline.daemon import assembly
from tieline.services.context import Context
from tieline.services.seats.sessions import Session
from tieline.settings import Settings
from tieline.store.database import Store
from tieline_proto.node_pb2 import SendRequest

TRIALS = 3
SEATS, ASKS, ENTRIES, LONG_TEXTS, BUNDLE = 2_000, 30, 20_000, 200, 64 << 20
ALL = 999_999_999
_GAP = 0.002  # Seconds between two of the other seat's requests.


def stalls(lab, run):
    """Another seat's longest wait, and the node's memory, during the largest requests"""
    print(f"  {'':46}{'takes':>10}{'longest wait':>14}{'node busy':>11}{'memory':>10}")
    found, at_rest = {}, []
    for scene in SCENES:
        desk = lab.machine(up=False, **ours.SETTINGS)
        trials = scene(desk)
        first = next(trials)  # The scene is set.
        with Bystander(desk) as other:
            for what, work in itertools.chain([first], trials):
                at_rest.append(other.watch(lambda: time.sleep(0.5)))
                found.setdefault(what, []).append(other.watch(work))
                if len(found[what]) == TRIALS:
                    _show(what, found[what])
        desk.lose_state()
    _show("nothing", at_rest)
    rest = median(at_rest, "usual")
    measure.show("the usual wait at rest", measure.spoken(rest))
    waits = {what: median(trials, "longest") / rest for what, trials in found.items()}
    measure.judge("the longest wait, against the usual one at rest", max(waits.values()), 5)
    measure.show("requests within 5 times", f"{sum(wait <= 5 for wait in waits.values())} of {len(waits)}")
    measure.judge("memory over rest", max(t["memory"] for trials in found.values() for t in trials), 64, "MB")


def crowd(desk):
    def fill(core):
        lead, *_ = (seat(core, f"p{number // 10}#s{number}") for number in range(SEATS))
        for _ in range(ASKS):
            core.sending.send(lead, SendRequest(type="REQUEST", text=texts.text()))

    start(desk, fill)
    lead, mate = desk.seat("p0#s0"), desk.seat("p0#s1")
    ask = lead.call("Pending")["asks"][0]["id"]
    for trial in range(TRIALS):
        yield f"pending: {ASKS} asks to {SEATS:,} seats", lambda: lead.call("Pending")
        yield "status of one of them", lambda: lead.call("Status", id=ask)
        yield "wait --all --later", lambda: lead.call("Gather", later=True)
        yield "digest of them", lambda: desk.operator().call("Digest", peek=True)
        yield "agents", lambda: lead.call("Agents", all=True)
        yield "focus", lambda trial=trial: lead.call("Focus", text=f"Step {trial}", files=["a.py"])
        yield "a room entry to one seat", lambda: lead.send("FACT", texts.text(), to=[mate.name])
        yield "a broadcast to them all", lambda: lead.send("QUESTION", texts.text())


def backlog(desk):
    def fill(core):
        writer, reader = seat(core, "web#writer"), seat(core, "api#reader")
        first = ""
        for _ in range(ENTRIES):
            request = SendRequest(type="FACT", text=texts.text(), to=[reader.name], direct=True, re=first)
            sent = core.sending.send(writer, request)
            first = first or sent.id

    start(desk, fill)
    reader, person = desk.seat("api#reader"), desk.operator()
    last = reader.call("History", limit=1)["entries"][0]["id"]
    for trial in range(TRIALS):
        yield f"inbox --limit {ALL}, of {ENTRIES:,} entries", _command(reader, "inbox", "--limit", ALL)
        yield f"unread {ENTRIES}", lambda: reader.call("Unread", count=ENTRIES)
        yield "the Python client's inbox of them", lambda: ours.client(desk, reader.name).inbox(limit=ALL)
        reader.call("Unread", count=ENTRIES)
        yield "history of them", lambda: reader.call("History", limit=ALL)
        yield "history --thread --limit 5", lambda: reader.call("History", thread=last, limit=5)
        yield "search for a common word", lambda: reader.call("Search", words=texts.WORDS[0], limit=ALL)
        yield "log of them", _command(person, "log", "--limit", ALL)
        yield "doctor", lambda: desk.call("Doctor")
        yield "backup", lambda trial=trial: person.call("Backup", file=str(desk.root / f"{trial}.tar"))
    reader.run("inbox", "--limit", ALL)
    for trial in range(1, TRIALS + 1):
        edge = reader.call("History", limit=1)["entries"][0]["age_seconds"]
        age = edge + ENTRIES * (1 - trial / TRIALS)
        yield "prune a third of them", lambda age=age: person.call("Prune", older_than=age)


def long_texts(desk):
    start(desk, lambda core: None)
    writer, reader = desk.seat("web#writer"), desk.seat("api#reader")

    def send_and_index():
        for _ in range(LONG_TEXTS):
            text = " ".join(texts.text() for _ in range(130))[: limits.TEXT_BYTES]
            writer.send("QUESTION", text, tldr="Long.", to=[reader.name], direct=True)
        reader.call("Search", words="nothing")

    for _ in range(TRIALS):
        yield f"send and index {LONG_TEXTS} texts of 256 KiB", send_and_index
        yield f"inbox --limit {ALL}, of those", _command(reader, "inbox", "--limit", ALL)


def files(desk):
    start(desk, lambda core: None)
    writer, reader = desk.seat("web#writer"), desk.seat("api#reader")
    paths = [desk.root / f"file{number}" for number in range(limits.ATTACHMENTS)]
    for path in paths:
        path.write_bytes(os.urandom(limits.ATTACHMENT))
    sent = {}

    def send(**request):
        sent.update(writer.send("FACT", "These.", to=[reader.name], direct=True, **request))

    for _ in range(TRIALS):
        yield "send 8 files of 64 MiB", lambda: send(attach=list(map(str, paths)))
        yield "save them", lambda: reader.call("Save", id=sent["id"], folder=str(desk.root / "saved"))
        for path in (desk.root / "saved").iterdir():
            path.unlink()
        yield "withdraw them", lambda: writer.call("Withdraw", id=sent["id"])
        yield "erase them", lambda: writer.call("Withdraw", id=sent["id"], erase=True)
    for path in paths:
        path.unlink()
    for trial in range(TRIALS):
        source, clone = _repositories(desk.root / f"git{trial}")
        yield "send a commit of 64 MiB", lambda source=source: send(branch="", folder=source)
        yield "fetch it", lambda clone=clone: reader.call("Fetch", id=sent["id"], folder=clone)


def card(desk):
    """The other seat is on the machine whose card it is."""

    def fill(core):
        for number in range(SEATS):
            seat(core, f"p{number // 10}#s{number}")

    start(desk, fill)
    desk.run("up", "--listen", f"127.0.0.1:{free_port()}")
    box, lead = desk.lab.machine("box"), desk.seat("p0#s0")
    box.run("join", desk.call("Invite", host="box")["code"], "--timeout", "60s")
    near = box.seat("p0#near")

    def focus(file):
        lead.call("Focus", text="Step", files=[file])
        measure.wait_for(lambda: near.call("Focus", files=[file])["overlaps"], "the card")

    focus("first.py")
    for trial in range(TRIALS):
        yield "focus, until a peer knows of it", partial(focus, f"{trial}.py")
    box.lose_state()


SCENES = (crowd, card, backlog, long_texts, files)


class Bystander:
    """A seat in a process of its own, which asks `whoami` over and over."""

    def __init__(self, desk):
        self._node, (self._pipe, theirs) = psutil.Process(desk.pid), multiprocessing.Pipe()
        other = desk.seat("other#seat", TIELINE_ROOMS="aside")
        self._process = multiprocessing.get_context("fork").Process(target=self._ask, args=(other, theirs))
        self._rest = self._node.memory_info().rss

    def __enter__(self):
        self._process.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()

    def watch(self, work):
        self._pipe.send("begin")
        self._pipe.recv()
        seconds = measure.timed(work)
        self._pipe.send("end")
        waits, busy, memory = zip(*self._pipe.recv(), strict=True)
        return {
            "takes": seconds,
            "usual": statistics.median(waits),
            "longest": max(waits),
            "busy": max(busy),
            "memory": (max(memory) - self._rest) / 1e6,
        }

    def _ask(self, seat, pipe):
        while pipe.recv():
            pipe.send("begun")
            samples = [self._sample(seat)]
            while not pipe.poll(_GAP):
                samples.append(self._sample(seat))
            pipe.recv()
            pipe.send(samples)

    def _sample(self, seat):
        before, seconds = self._loop_time(), measure.timed(seat.call, "Whoami")
        return seconds, self._loop_time() - before, self._node.memory_info().rss

    def _loop_time(self):
        """The processor time of the node's loop, which other programs on the machine do not change."""
        return int(Path(f"/proc/{self._node.pid}/schedstat").read_text().split()[0]) / 1e9


def start(desk, fill):
    """The node's own services fill its store first, a second to each entry."""
    desk.home.make()
    store = Store(desk.home.database)
    began, settings = time.time() - ENTRIES - 600, Settings(send_budget=0, loop_limit=0)
    core = assembly.core(Context(store, settings, now=lambda: began + core.ctx.tables.entries.span()[1] / 2))
    store.connection.pragma("synchronous", "off")
    with store.transaction():
        fill(core)
    asyncio.run(core.history.index())
    store.close()
    desk.up("--host", "desk")


def seat(core, name):
    project, own = name.split("#")
    return core.attendance.take(Session("", "/", project=project, seat=own))


def _command(seat, *arguments):
    return lambda: seat.run(*arguments, timeout=900)


def _repositories(folder):
    """One with a large commit, and a clone from before it."""

    def git(*arguments):
        who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.org")
        subprocess.run(["git", *who, *map(str, arguments)], check=True, capture_output=True)

    source, clone = folder / "source", folder / "clone"
    git("init", source)
    git("-C", source, "commit", "--allow-empty", "-m", "First")
    git("clone", source, clone)
    (source / "data").write_bytes(os.urandom(BUNDLE))
    git("-C", source, "add", "data")
    git("-C", source, "commit", "-m", "Data")
    return str(source), str(clone)


def median(trials, figure):
    return statistics.median(trial[figure] for trial in trials)


def _show(what, trials):
    takes, longest, busy = (measure.spoken(median(trials, each)) for each in ("takes", "longest", "busy"))
    memory = f"{max(trial['memory'] for trial in trials):.0f} MB"
    print(f"  {what:46}{takes:>10}{longest:>14}{busy:>11}{memory:>10}", flush=True)
