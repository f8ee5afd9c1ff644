"""`tieline demo --open`: a small team of agents at work, in scenes that use every part of the page."""

import time
from contextlib import suppress
from itertools import count

from tieline.cli.demo import stage
from tieline.cli.demo.cast import Actor
from tieline.errors import NotFound, TielineError

_BEAT = 3.0  # Seconds between two lines, once the page is open.
_LOOP = 20  # Wake-ups in a row at which the default loop limit acts.
_EXCHANGES = (
    (
        "Is a refund on a partly shipped order one call, or one for each line item?",
        "One call. Pass the line item ids, and it returns a single refund_id.",
    ),
    (
        "Which status does POST /orders give when the cart changed under it?",
        "409, with the current cart in the body. Show the difference and let the buyer confirm.",
    ),
    (
        "Can I rely on created_at for the order of the history list?",
        "No, two orders can share a millisecond. Sort by the cursor field.",
    ),
)
_REPORT = """**The backfill is rehearsed**, and the totals match.

| step | rows | time |
|---|--:|--:|
| copy | 1,204,331 | 31 s |
| verify | 1,204,331 | 9 s |

```python
for batch in orders.without("total_cents").batches(5_000):
    batch.fill(total_cents=lambda order: round(order.total * 100))
```
"""
_PLAN = "BEGIN;\nALTER TABLE orders ADD COLUMN total_cents bigint;\nCOMMIT;\n"


class Traffic:
    def __init__(self, desk: stage.Machine, box: stage.Machine, laptop: stage.Machine) -> None:
        self._pace, self._plan = 0.0, box.folder / "backfill.sql"
        self._plan.write_text(_PLAN)
        laptop.run("", "join", desk.run("", "invite", laptop.name).strip())
        self.docs = Actor(laptop, "docs#writer", "claude", "API reference for orders")
        self.web = Actor(desk, "web#lead", "claude", "checkout form and its validation")
        self.review = Actor(desk, "web#review", "codex", "reviewing the payment form")
        self.qa = Actor(desk, "qa#e2e", "claude", "end-to-end suite for checkout")
        self.api = Actor(box, "api#dev", "codex", "refunds and idempotency")
        self.db = Actor(box, "db#migrate", "claude", "backfill of orders.total_cents")
        for seat in (self.api, self.db, self.web, self.qa):
            seat.call("Rooms", action="create", room="release")
        stage.until(lambda: self._sees(self.docs, self.api, self.db), "the other machines' seats")
        laptop.run("", "down")
        stage.until(
            lambda: sum(peer["linked"] for peer in self.web.call("Peers")["peers"]) == 1, "laptop to go"
        )

    def fill(self) -> None:
        """Gives the page a past, at once."""
        self._tasks()
        self._loop()
        self._strays()
        self._call()
        self._checks(0)
        self._exchange(0)
        self._report()
        self.review.hook("PermissionRequest")
        question = "The backfill locks `orders` for about 40 s. When shall I run it?"
        self.db.send("QUESTION", question, "operator@desk", room="release", choices=["Now", "Tonight"])

    def run(self) -> None:
        """Goes on until it is interrupted. A scene that the operator's words upset is dropped."""
        self._pace = _BEAT
        for n in count(1):
            for scene in (self._checks, self._exchange, self._news, lambda _: self._call()):
                with suppress(TielineError):
                    scene(n)
                self._beat()
                self.web.call("Whoami")  # This fails, and ends the demo, if the node has gone.

    def _sees(self, *others: Actor) -> bool:
        seats = {seat["seat"] for seat in self.web.call("Agents")["seats"] if seat["wakeable"]}
        return seats >= {other.address for other in others}

    def _beat(self) -> None:
        time.sleep(self._pace)

    def _loop(self) -> None:
        """Two seats hand one job back and forth, until the loop limit stops waking them."""
        one, other = self.qa, self.review
        for n in range(_LOOP + 1):
            entry = one.send(
                "FACT", f"Snapshot check, round {n + 1}: over to you.", other, routine=True, direct=True
            )
            other.take(entry)
            one, other = other, one

    def _strays(self) -> None:
        self.web.send("REQUEST", "Please add the Idempotency-Key header to the orders page.", self.docs)
        with suppress(NotFound):
            self.qa.send("QUESTION", "Is the staging database seeded?", "db@box#migration")

    def _tasks(self) -> None:
        refunds = self._give(self.api, "Make refunds idempotent, by the key that orders use.")
        self.api.call("Working", id=refunds, note="The key is stored. Now the test of a retry.")
        for worker, brief, outcome, answer in (
            (
                self.qa,
                "Add 3-D Secure to the checkout suite.",
                "blocked",
                "I need a test card that asks for it.",
            ),
            (self.db, "Drop the column orders.legacy_ref.", "failed", "The nightly export still reads it."),
        ):
            self.web.take(
                str(worker.call("Reply", re=self._give(worker, brief), text=answer, outcome=outcome)["id"])
            )

    def _give(self, worker: Actor, brief: str) -> str:
        with self.web.turn("Hand out the release's work"):
            task = self.web.send("REQUEST", brief, worker)
        worker.take(task)
        with worker.turn("Carry on"):
            return task

    def _report(self) -> None:
        task = self._give(self.db, "Rehearse the backfill on staging, and report its times.")
        answer = self.db.call("Reply", re=task, text=_REPORT, outcome="done", attach=[str(self._plan)])
        self.web.take(str(answer["id"]))

    def _exchange(self, n: int) -> None:
        question, answer = _EXCHANGES[n % len(_EXCHANGES)]
        with self.web.turn("Finish the checkout form"):
            self._beat()
            asked = self.web.send("QUESTION", question, self.api)
        self.api.take(asked)
        with self.api.turn("Carry on with refunds"):
            self._beat()
            answered = self.api.reply(asked, answer)
        self.web.take(answered)

    def _checks(self, n: int) -> None:
        for suite, tests in (("cart", 41), ("payment", 58), ("receipt", 17)):
            self.qa.send("FACT", f"Build {412 + n}: {suite} passes, {tests} tests.", routine=True)
            time.sleep(self._pace / 3)

    def _news(self, n: int) -> None:
        news = f"Rehearsal {n + 1} of the backfill is done on staging: 1.2 million rows, no mismatches."
        with self.db.turn("Rehearse the backfill"):
            self._beat()
            self.db.send("FACT", news, room="release")

    def _call(self) -> None:
        opening = "The form shows 19.99 and the receipt 20.00. Where do you round?"
        ring = self.web.call("Ring", to=self.api.address, subject="Rounding of tax", opening=opening)
        if ring["state"] != "ringing":
            return
        self.api.take(ring["id"])
        for seat, other, line in (
            (self.api, self.web, "On each line item, half to even, before the sum."),
            (self.web, self.api, "I round the sum. I will drop mine and show your total_cents."),
        ):
            self._beat()
            self._beat()
            seat.call("Say", text=line)
            other.take(seat.call("Calls", id=ring["id"])["calls"][0]["lines"][-1]["id"])
        self._beat()
        self.web.call("Hangup", text="Only the API rounds. The form shows total_cents as given.")
