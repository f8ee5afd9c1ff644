"""Gives an ask to a run, in the transaction that delivers it, so that it has one run through any crash."""

import secrets
from dataclasses import dataclass

from tieline import limits
from tieline.rules import containers, entries, names, runs, text
from tieline.rules.authority import Power
from tieline.rules.delivery import Stage
from tieline.rules.names import HERE
from tieline.rules.runs import State
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.receipts import Receipts
from tieline.services.runs.book import Book
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats, new_token
from tieline.services.seats.trust import Trust
from tieline.services.seats.waiters import Waiters
from tieline.store.entries import Filed
from tieline.store.runs import Run
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Mark


@dataclass
class Admission:
    ctx: Context
    seats: Seats
    directory: Directory
    waiters: Waiters
    receipts: Receipts
    trust: Trust
    book: Book

    def reach(self, filed: Filed, entry: Entry, address: str, *, was_read: bool) -> list[Seat] | None:
        """The seats that get an entry for that local address, or None if no run has a part in that."""
        tables, project = self.ctx.tables, names.project_of(address)
        if not (names.is_project(address) or names.is_run(address)):
            return None
        if filed.type not in entries.ASKS or filed.kind != "message" or entry.hush == Reason.ACKNOWLEDGEMENT:
            return None
        terms = tables.on_call.terms(project)
        run = self._earlier(filed, entry, address) if terms or names.is_run(address) else None
        if names.is_project(address) and not run:
            if terms is None:
                return None
            if filed.type == "QUESTION" and not entry.new:
                if self._has_live_agent(filed, project):
                    return None
                run = None if _is_handed_on(entry) else self._idle_reader(filed, project)
        if refusal := self._refusal(filed, entry, terms, was_read=was_read):
            refusal = text.opening(f"{runs.NOT_STARTED}: {refusal}", limits.LINE)
            self.receipts.emit(filed, address, Stage.UNDELIVERABLE, note=refusal)
            if not filed.author:
                mark = Mark(entry=filed.id, seat=address, state=Stage.UNDELIVERABLE, note=refusal)
                self.receipts.heard(HERE, mark, self.ctx.now())
            return []
        assert terms
        run = run or self._open(filed, entry, terms)
        self.book.give(run, filed)
        seat = self.book.seat(run) or self._seat(run, terms)
        if seat.away:
            tables.seats.set_present(seat, "unknown", seat.harness, headless=False)
            self.ctx.card_is_stale(seat.name)
        if not filed.room:
            tables.entries.add_parties(filed, [seat.place])
        return [seat]

    def _earlier(self, filed: Filed, entry: Entry, address: str) -> Run | None:
        """The run that the ask follows up. One that began as a question has no worktree for a request."""
        table = self.ctx.tables.runs
        if names.is_run(address):
            found = [run] if (run := table.of_seat(address)) else []
        elif _is_handed_on(entry):
            found = []
        else:
            found = table.in_thread(filed.thread or "", names.project_of(address)) if filed.thread else []
            parent = self.ctx.tables.entries.get(filed.re)
            if parent and not parent.author and (writer := table.of_seat(parent.seat)):
                found.insert(0, writer)
        fitting = (
            run
            for run in found
            if run.project == names.project_of(address) and not run.attended
            if filed.type == "QUESTION" or run.type == "REQUEST"
            if names.Place(HERE, run.seat) != filed.sender
        )
        return None if entry.new else next(fitting, None)

    def _has_live_agent(self, filed: Filed, project: str) -> bool:
        there = self.directory.seats_at(names.Place(HERE, f"{project}#"), filed.room)
        return any(
            seat.liveness == "live" and not seat.headless and (seat.holder or self.waiters.is_wakeable(seat))
            for seat in map(self.seats.observed, there)
            if isinstance(seat, Seat) and seat.place != filed.sender
        )

    def _idle_reader(self, filed: Filed, project: str) -> Run | None:
        """One that has answered the same machine's question, and is still there."""
        idle = (run for run in self.ctx.tables.runs.active() if run.state is State.IDLE)
        wanted = (project, "QUESTION", self._origin(filed))
        return next((run for run in idle if (run.project, run.type, run.origin) == wanted), None)

    def _origin(self, filed: Filed) -> str:
        """An agent on call can start no more than the machine that started it."""
        asker = None if filed.author else self.ctx.tables.runs.of_seat(filed.seat)
        return asker.origin if asker else self.trust.behind(filed)

    def _refusal(self, filed: Filed, entry: Entry, terms: api.Terms | None, *, was_read: bool) -> str:
        here = self.directory.host(HERE).name
        if terms is None:
            return f"the project is no longer on call on {here}"
        if containers.of(filed.folder):
            return "a container may start no agent outside itself"
        origin = self._origin(filed)
        for power in (Power.START, Power.WAKE):
            if not self.trust.may(origin, power, terms.project):
                host = self.directory.host(origin).name
                step = "oncall add --for" if power is Power.START else "trust"
                lack = f"{host} lacks the power `{power}` for {terms.project} on {here}"
                return f"{lack}, whose owner grants it with `tieline {step}`"
        if entry.depth >= limits.RUN_DEPTH:
            return f"agents that start agents stop at a depth of {limits.RUN_DEPTH}"
        if entry.hush == Reason.LOOP:
            return "the loop limit was reached, so it starts no agent"
        if was_read:
            return (
                f"an agent had read it before {here} was restored from a backup, so it starts no second one"
            )
        if self.ctx.tables.run_asks.count_open() >= limits.RUN_QUEUE:
            return f"{limits.RUN_QUEUE:,} asks are already waiting for an agent on {here}"
        return ""

    def _open(self, filed: Filed, entry: Entry, terms: api.Terms) -> Run:
        name = names.run_seat(terms.project, filed.id[:8])
        if self.ctx.tables.runs.of_seat(name) or self.seats.get(name):
            name = names.run_seat(terms.project, filed.id)
        key = runs.KEY_PREFIX + secrets.token_hex(12)
        run = Run(key, name, terms.project, terms.SerializeToString(), State.ENDED, self.ctx.now())
        run.type, run.thread = filed.type, filed.thread or filed.id
        run.origin, run.depth = self._origin(filed), entry.depth + 1
        self.ctx.tables.runs.add(run)
        return run

    def _seat(self, run: Run, terms: api.Terms) -> Seat:
        """It joins a room only when its agent starts, and so gathers nothing while it is queued."""
        seat = Seat(run.seat, run.project, harness=terms.agent, holder=run.key, folder=terms.folder)
        seat.token, seat.seen_at = new_token(), self.ctx.now()
        self.ctx.tables.seats.add(seat)
        self.ctx.tables.seats.alias(seat, run.key)
        return seat


def _is_handed_on(entry: Entry) -> bool:
    """`reassign` keeps the thread and replies to nothing. No agent that has had the ask should get it."""
    return bool(entry.replaces and entry.thread and not entry.re)
