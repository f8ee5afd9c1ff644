"""How the page opens and scrolls over a long history: python -m bench.page. docs/page.md has the method."""

import argparse
import os
import random
import shutil
import statistics
import time
from pathlib import Path

import psutil

from tests.browser.browsers import chromium
from tests.page.visiting import Visitor
from tests.support.machines import Lab
from tieline.daemon import assembly
from tieline.services.context import Context
from tieline.services.seats.sessions import Session
from tieline.settings import Settings
from tieline.store.database import Store
from tieline_proto.node_pb2 import SendRequest

WORDS = ("the", "build", "order", "test", "refund", "schema", "passes", "fails", "review", "deploy", "cache")
OPENINGS, FRAMES, PIXELS = 5, 900, 60
PAINTED = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!(document.querySelector(".row") && document.querySelector(".seat"))) await frame();
  await frame();
  return performance.now();
}"""
SCROLL = """async ([frames, pixels]) => {
  const [gaps, rows] = [[], document.querySelector("#rows")];
  let [last, starved] = [await new Promise(requestAnimationFrame), 0];
  while (gaps.length < frames) {
    scrollBy(0, pixels);
    const now = await new Promise(requestAnimationFrame);
    starved += rows.getBoundingClientRect().bottom < innerHeight;
    gaps.push(now - last);
    last = now;
  }
  return { gaps, starved, rows: rows.children.length };
}"""
LONGEST_FRAME = """async (id) => {
  const frame = () => new Promise(requestAnimationFrame);
  let [last, longest] = [await frame(), 0];
  location.hash = `entry=${id}`;
  for (const end = last + 4000; last < end; ) {
    const now = await frame();
    [longest, last] = [Math.max(longest, now - last), now];
  }
  if (document.querySelector("#sheet .text").textContent.length < 100_000) throw new Error("It did not open");
  return longest;
}"""
LARGEST = {
    "Markdown": "\n## Step\nIt **passes**, as `tax.py` now rounds each line half to even before the sum is "
    "taken.\n\n"
    "- one\n- two\n\n```python\ndef tax(cents):\n    return round(cents * 19 / 100)\n```\n"
    + "More words. "
    * 20,
    "a table": "| the case | its result, in a few more words |\n|---|---|\n",
    "one word": "w",
}


def fill(path, entries, seats):
    """Real sends through the node's services. Ten seats share a project and its room, and all are in main."""
    store, chance = Store(str(path)), random.Random(1)
    core = assembly.core(Context(store, Settings(send_budget=0, loop_limit=0)))
    with store.transaction():
        team = [
            core.attendance.take(
                Session("", "/", project=f"p{n // 10}", seat=f"s{n}", rooms=("main", f"p{n // 10}"))
            )
            for n in range(seats)
        ]

    def send(seat, kind, **request):
        text = " ".join(chance.choices(WORDS, k=chance.randint(5, 60)))
        return core.sending.send(seat, SendRequest(type=kind, text=text, **request)).id

    for _ in range(entries // 500):
        with store.transaction():
            send(chance.choice(team), "FACT", room="main")
            send(seat := chance.choice(team), "FACT", room=seat.project)
            for n in range(166):
                one, other = chance.sample(team, 2)
                send(other, "ANSWER", re=send(one, "QUESTION", to=[other.name], direct=True))
                send(one, "FACT", room=one.project, routine=n % 4 > 0)
    store.close()


def timed(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def report(what, values):
    print(f"{what}: median {statistics.median(values):.0f} ms, worst {max(values):.0f} ms", flush=True)


def measure_largest(desk, page):
    """The longest that the page is deaf to its user while it opens an entry of 256 KiB."""
    for shape, piece in LARGEST.items():
        fields = {"type": "FACT", "tldr": shape, "text": (piece * (2**18 // len(piece) + 1))[: 2**18]}
        ids = [
            desk.operator().call("Send", **fields | {"text": f"{n}{fields['text'][1:]}"})["id"]
            for n in range(3)
        ]
        report(
            f"the longest frame, opening 256 KiB of {shape}", [page.evaluate(LONGEST_FRAME, id) for id in ids]
        )


def measure_requests(desk):
    visitor, node = Visitor(desk), psutil.Process(desk.pid)
    visitor.ask("flow", words="build")  # Waits for the word index, which trails a history made so fast.
    for what, work in {
        "the state beside the flow": lambda: visitor.ask("state"),
        "the latest page of rows": lambda: visitor.ask("flow"),
        "a page at the start of history": lambda: visitor.ask("flow", before=2_000),
        "the board": lambda: visitor.ask("board"),
        "a search for two common words": lambda: visitor.ask("flow", words="refund schema"),
        "a filter that matches nothing, to the start": lambda: visitor.flow(seat="operator"),
    }.items():
        before = sum(node.cpu_times()[:2])
        took = [timed(work) for _ in range(10)]
        report(f"{what} ({(sum(node.cpu_times()[:2]) - before) * 100:.0f} ms of the node's CPU)", took)


def measure_browser(desk, browser):
    def opened(page):
        page.goto(desk.call("Open")["url"], wait_until="commit")
        return page.evaluate(PAINTED)

    def cpu():
        """Of the node and every process of the browser, which other work on the machine does not inflate."""
        found = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
        return {each["id"]: each["cpuTime"] for each in found} | {
            0: sum(psutil.Process(desk.pid).cpu_times()[:2])
        }

    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.new_page().wait_for_timeout(10_000)  # A new window spends a while on Chromium's own parts.
        openings, costs = [], []
        for _ in range(OPENINGS):
            with context.new_page() as page:
                before = cpu()
                openings.append(opened(page))
                costs.append(sum(spent - before.get(pid, 0) for pid, spent in cpu().items()) * 1000)
        report("opening, to rows and seats painted", openings)
        report("the CPU of an opening, in the browser and the node", costs)

        opened(page := context.new_page())
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        scrolled = page.evaluate(SCROLL, [FRAMES, PIXELS])
        spent = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        measure_largest(desk, page)
    gaps = sorted(scrolled["gaps"])
    report(f"scrolling, frame to frame (p95 {gaps[len(gaps) * 95 // 100]:.0f} ms)", gaps)
    print(f"the page's CPU for a frame: {spent['TaskDuration'] * 1000 / FRAMES:.1f} ms")
    print(f"frames that ran out of rows: {scrolled['starved']} of {FRAMES}; rows held: {scrolled['rows']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100_000, help="a multiple of 500")
    parser.add_argument("--seats", type=int, default=200)
    parser.add_argument("--history", type=Path, help="keep the database here, and use it again if it exists")
    args = parser.parse_args()
    if not shutil.which("chromium"):
        parser.error("chromium is not on PATH")
    with Lab() as lab:
        history = args.history or lab.root / "history.db"
        if not history.exists():
            fill(history, args.entries, args.seats)
        desk = lab.machine(up=False)
        desk.home.make()
        shutil.copy(history, desk.home.database)
        desk.up("--host", "desk")
        seats = len(desk.operator().seats())
        print(f"{desk.call('Stats')['entries']:,} entries, {seats} seats, {os.cpu_count()} cores", flush=True)
        measure_requests(desk)
        with chromium(desk.root) as browser:
            measure_browser(desk, browser)
        print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
