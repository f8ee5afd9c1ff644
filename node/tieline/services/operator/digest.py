"""What a returning person needs to know, from the journal alone."""

from collections import defaultdict
from dataclasses import dataclass

from tieline import durations
from tieline.rules import entries, tasks, text
from tieline.rules.names import Place
from tieline.rules.tasks import Halt, Outcome
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.operator.notify.items import Newsworthy
from tieline.services.operator.rows import quote
from tieline.services.operator.strays import Strays
from tieline.services.seats.directory import Directory
from tieline.services.seats.presence import Presence
from tieline.services.seats.run_cards import RunCards
from tieline.store import steps
from tieline.store.entries import Filed
from tieline_proto import node_pb2 as api

_LINES = 50  # That a part lists. It counts them all.
_STEP = 200  # Answers that are in memory at once.


@dataclass
class Digest:
    ctx: Context
    directory: Directory
    entries: Entries
    presence: Presence
    runs: RunCards
    news: Newsworthy
    strays: Strays

    async def since(self, request: api.DigestRequest) -> api.Digested:
        now = self.ctx.now()
        result, head = await steps.view(self.ctx.store, lambda: self._read(request, now))
        if not request.peek:
            await self.ctx.store.write(lambda: self._mark(head, now))
        return result

    def _read(self, request: api.DigestRequest, now: float) -> tuple[api.Digested, int]:
        """With the journal position that it reaches."""
        store, table = self.ctx.store, self.ctx.tables.entries
        after, since = store.meta("digested") or 0, store.meta("digested_at")
        if request.HasField("since"):
            since = now - durations.checked(request.since)
            after = self.ctx.tables.journal.last_before(since)
        head, workers = self.ctx.tables.journal.head(), set[Place]()
        result = api.Digested(since=since and entries.stamp(since), entries=table.count_between(after, head))
        for name in ("waiting", "finished", "failed", "stuck", "undelivered", "unheard"):
            getattr(result, name).SetInParent()  # An empty part counts 0, and is not null.
        while page := table.answers_between(after, head, _STEP):
            workers.update(answer.sender for answer in page if self._add_end(result, answer))
            after = page[-1].seq
        for task in table.open_requests():
            workers.update(self._add_open(result, task))
        self._add_present(result, since or 0)
        self._add_cost(result, workers)
        return result, head

    def _mark(self, head: int, now: float) -> None:
        self.ctx.store.set_meta("digested", head)
        self.ctx.store.set_meta("digested_at", now)

    def _add_end(self, result: api.Digested, answer: Filed) -> bool:
        """Whether the answer ended its writer's part in a task. A comment or a promise does not."""
        if not (task := self.ctx.tables.entries.get(answer.re)) or task.type != "REQUEST":
            return False
        told, entry = self.entries.delivery(task.id, answer.sender), self.entries.body(answer)
        if not (told and told.answered_at == answer.dated and Outcome(entry.outcome).ends):
            return False
        line = self._line(task, answer.sender, why=quote(entry))
        line.id = answer.id
        if entry.commits.commit:
            line.commit = entry.commits.commit
        _add(result.failed if entry.outcome == Outcome.FAILED else result.finished, line)
        return True

    def _add_open(self, result: api.Digested, task: Filed) -> list[Place]:
        """Gives the seats that have it."""
        if self.entries.state(task) != "open" or task.kind != "message":
            return []
        result.open += 1
        holders = [
            each.place for each in self.entries.deliveries(task.id) if each.meant and not each.answered_at
        ]
        halts = self.ctx.tables.tasks.halts(task.id)
        said = {answer.sender: answer for answer in self.ctx.tables.entries.answers(task.id)}
        for place in holders:
            if why := self._why_stuck(place, halts.get(place), said.get(place)):
                _add(result.stuck, self._line(task, place, why=why))
                break
        return holders

    def _why_stuck(self, place: Place, cause: Halt | None, said: Filed | None) -> str | None:
        if cause:
            return tasks.HALTS[cause]
        if said and (last := self.entries.body(said)).outcome == Outcome.BLOCKED:
            return f"blocked: {quote(last)}"
        if run := self.runs.at(place):
            return run.why or "it waits for you" if run.state in ("needs_user", "limited") else None
        seat = self.directory.seat(place)
        return (
            "its session is gone" if seat and self.presence.seats.observed(seat).liveness == "gone" else None
        )

    def _add_present(self, result: api.Digested, since: float) -> None:
        for item in self.news.waiting():
            _add(result.waiting, api.DigestLine(id=item.entry, seat=item.who, text=item.words, why=item.what))
        for stray in self.strays.items(self.strays.unsent()):
            if stray["at"] > since or stray["state"] not in ("refused", "expired", "undeliverable"):
                line = api.DigestLine(
                    id=stray.get("id", ""),
                    seat=stray["from"],
                    text=stray.get("text", ""),
                    why=stray["reason"],
                )
                _add(result.undelivered, line, 1 + stray.get("others", 0))
        members = [device for device in self.ctx.peers.hosts() if self.directory.is_member(device)]
        for contact in filter(None, map(self.directory.contact, members)):
            if not contact.in_contact:
                _add(result.unheard, api.DigestLine(seat=contact.host, why=contact.heard))
        result.machines = 1 + len(members)
        result.agents = sum(
            self.presence.liveness(seat) == "live" and not tasks.is_shell(seat.name)
            for seat in self.presence.known()
        )

    def _add_cost(self, result: api.Digested, workers: set[Place]) -> None:
        cost = defaultdict[str, float](float)
        for run in filter(None, map(self.runs.at, workers)):
            result.runs += 1
            if run.usage.HasField("cost"):
                cost[run.usage.currency] += run.usage.cost
            else:
                result.runs_unknown += 1
            if run.usage.HasField("tokens"):
                result.tokens += run.usage.tokens
        result.cost.update(cost)

    def _line(self, task: Filed, worker: Place, *, why: str) -> api.DigestLine:
        brief = quote(self.entries.body(task))
        return api.DigestLine(id=task.id, seat=self.directory.name(worker), text=brief, why=text.safe(why))


def _add(part: api.DigestPart, line: api.DigestLine, count: int = 1) -> None:
    part.count += count
    if len(part.lines) < _LINES:
        part.lines.append(line)
