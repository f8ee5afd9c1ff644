"""This machine's runs, the asks that each was given, and what they have spent."""

import json
from dataclasses import dataclass

from tieline.rules.runs import State
from tieline.store.database import Store
from tieline.store.table import Owner, Table
from tieline_proto import node_pb2 as api


@dataclass(slots=True)
class Run:
    key: str  # Its session id, and the mark on its processes.
    seat: str
    project: str
    terms: bytes  # As they were at its start. They count only if the project is not on call.
    state: State
    since: float
    type: str = ""
    thread: str = ""
    origin: str = ""  # The device whose ask began it, or began the run that asked for it.
    depth: int = 0
    attended: bool = False  # A person started its runner, and the node never does.
    why: str = ""
    position: int = 0  # Its place in the queue.
    not_before: float = 0
    spent: float = 0  # Seconds of work on its open asks, before `since`.
    failures: int = 0
    closings: int = 0
    rung: int = 0  # The journal position up to which its mail has had a turn.
    launch: int = 0
    number: int = 0  # Of the last report that was applied.
    pid: int = 0
    pid_start: float = 0
    is_counted: bool = False  # This launch has been counted as a start.
    session: str = ""
    resume: str = ""
    tokens: float | None = None
    cost: float | None = None
    currency: str = ""
    worktree: str = ""
    is_kept: bool = False  # Its worktree holds work that nobody was sent.

    def __post_init__(self) -> None:
        self.state = State(self.state)

    @property
    def usage(self) -> api.Usage:
        return api.Usage(tokens=self.tokens, cost=self.cost, currency=self.currency or None)


@dataclass(slots=True)
class RunAsk:
    entry: str
    run: str
    position: int
    device: str
    prompted: bool = False
    blocked: bool = False
    draft: bytes | None = None  # A SendRequest: the answer, held until the commits can go with it.
    is_closing_message: bool = False
    released: bool = False  # The runner is sending the answer now.
    cause: str = ""  # Why it must fail.
    outcome: str | None = None  # done, failed, answered or cancelled.
    answer: str = ""


_UNFINISHED = "(state != 'ended' OR (worktree != '' AND NOT is_kept))"
_ACTIVE = f"INDEXED BY runs_active WHERE {_UNFINISHED} AND (state != 'queued' OR pid OR failures OR attended)"
_IN_LINE = "INDEXED BY runs_in_line {} WHERE state = 'queued' AND NOT (pid OR failures OR attended)"


class RunTable(Table[Run]):
    """A run that only waits its turn is in a line, of which a project has one for each type of ask."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "runs", Run, ("key",))

    def get(self, key: str) -> Run | None:
        return self._get(key)

    def of_seat(self, seat: str) -> Run | None:
        """A named seat may have had several, and this is the latest."""
        return self._first("WHERE seat = ? ORDER BY state = 'ended', since DESC", seat)

    def in_thread(self, thread: str, project: str) -> list[Run]:
        return self._select("WHERE thread = ? AND project = ? ORDER BY position DESC", thread, project)

    def unfinished(self) -> list[Run]:
        """Those that have not ended, or whose worktree is yet to be removed, in the queue's order."""
        return sorted([*self.active(), *self._select(_IN_LINE.format(""))], key=lambda run: run.position)

    def active(self) -> list[Run]:
        """The same, without those in line."""
        return self._select(f"{_ACTIVE} ORDER BY position")

    def first_in_each_line(self) -> list[Run]:
        firsts = f"SELECT key, min(position) FROM runs {_IN_LINE.format('')} GROUP BY project, type"
        return self._select(f"WHERE key IN (SELECT key FROM ({firsts}))")

    def line_of(self, run: Run, most: int) -> list[Run]:
        return self._select(
            f"{_IN_LINE.format('')} AND project = ? AND type = ? ORDER BY position LIMIT ?",
            *(run.project, run.type, most),
        )

    def share_why(self, run: Run) -> list[str]:
        """Those behind it in its line wait for the same. Gives the seats for which that is new."""
        return self._store.column(
            f"UPDATE runs {_IN_LINE.format('SET why = ?1')}"
            " AND project = ?2 AND type = ?3 AND position >= ?4 AND why != ?1 RETURNING seat",
            *(run.why, run.project, run.type, run.position),
        )

    def recent(self, project: str, since: float) -> list[Run]:
        lately = (_ACTIVE, _IN_LINE.format(""), "WHERE is_kept", "WHERE since > ?2")
        keys = " UNION ALL ".join(f"SELECT key FROM runs {each}" for each in lately)
        return self._select(
            f"WHERE key IN ({keys}) AND project = ?1 AND NOT attended ORDER BY position", project, since
        )

    def kept(self) -> list[Run]:
        return self._select("INDEXED BY runs_kept WHERE is_kept")

    def old(self, before: float) -> list[Run]:
        return self._select("WHERE since < ? AND state = 'ended' AND worktree = ''", before)

    def set_state(self, run: Run, state: State, now: float, why: str) -> None:
        worked = now - run.since if run.state is State.WORKING else 0
        self._set(run, state=state, since=now, why=why, spent=run.spent + max(0, worked))

    def set_why(self, run: Run, why: str) -> bool:
        return self._set(run, why=why)

    def set_position(self, run: Run, position: int) -> None:
        self._set(run, position=position)

    def set_not_before(self, run: Run, at: float) -> None:
        self._set(run, not_before=at)

    def set_tries(self, run: Run, failures: int, closings: int) -> None:
        self._set(run, failures=failures, closings=closings)

    def start_afresh(self, run: Run) -> None:
        """Its next ask has its own tries and time."""
        self._set(run, failures=0, spent=0)

    def set_rung(self, run: Run, position: int) -> None:
        self._set(run, rung=position)

    def next_launch(self, run: Run) -> None:
        """Whatever runner it had is turned away from now on."""
        self._set(run, launch=run.launch + 1, number=0, pid=0, pid_start=0, is_counted=False)

    def set_process(self, run: Run, pid: int, start: float) -> None:
        self._set(run, pid=pid, pid_start=start)

    def set_number(self, run: Run, number: int) -> None:
        self._set(run, number=number)

    def set_session(self, run: Run, session: str, resume: str) -> None:
        self._set(run, session=session, resume=resume, is_counted=True)

    def set_usage(self, run: Run, usage: api.Usage) -> bool:
        tokens = usage.tokens if usage.HasField("tokens") else run.tokens
        cost = usage.cost if usage.HasField("cost") else run.cost
        return self._set(run, tokens=tokens, cost=cost, currency=usage.currency or run.currency)

    def set_worktree(self, run: Run, worktree: str, *, is_kept: bool) -> None:
        self._set(run, worktree=worktree, is_kept=is_kept)


_OPEN = "run_asks INDEXED BY run_asks_open CROSS JOIN runs ON runs.key = run"


class RunAskTable(Table[RunAsk]):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "run_asks", RunAsk, ("entry", "run"))

    def get(self, entry: str, run: str) -> RunAsk | None:
        return self._get(entry, run)

    def of_entry(self, entry: str) -> list[RunAsk]:
        return self._select("WHERE entry = ?", entry)

    def of_run(self, run: str) -> list[RunAsk]:
        return self._select("WHERE run = ? ORDER BY position", run)

    def latest(self, run: str) -> RunAsk | None:
        return self._first("WHERE run = ? ORDER BY position DESC", run)

    def open_of(self, run: str) -> list[RunAsk]:
        return self._select("WHERE run = ? AND outcome IS NULL ORDER BY position", run)

    def all_open(self) -> list[RunAsk]:
        return self._select("INDEXED BY run_asks_open WHERE outcome IS NULL ORDER BY position")

    def askers(self) -> list[tuple[str, str]]:
        """Each device that has an open ask, with the ask's project."""
        return self._store.rows(
            f"SELECT DISTINCT device, project FROM {_OPEN} WHERE run_asks.outcome IS NULL"
        )

    def runs_in_doubt(self, now: float, barred: list[tuple[str, str]]) -> list[str]:
        """Those that have ended with an open ask, or have one that is stale or of a barred asker."""
        return self._store.column(
            f"SELECT DISTINCT run FROM {_OPEN} LEFT JOIN entries ON id = entry WHERE run_asks.outcome IS NULL"
            " AND (runs.state = 'ended' OR id IS NULL OR entries.state != 'open' OR expires_at <= ?"
            " OR (device, project) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?)))",
            *(now, json.dumps(barred)),
        )

    def count_open(self) -> int:
        return int(self._store.value("SELECT count(*) FROM run_asks WHERE outcome IS NULL"))

    def set_prompted(self, ask: RunAsk) -> None:
        self._set(ask, prompted=True, blocked=False)

    def set_blocked(self, ask: RunAsk) -> None:
        self._set(ask, blocked=True, draft=None)

    def set_draft(self, ask: RunAsk, draft: api.SendRequest, *, is_closing_message: bool = False) -> None:
        self._set(ask, draft=draft.SerializeToString(), is_closing_message=is_closing_message, blocked=False)

    def set_released(self, ask: RunAsk, *, released: bool) -> None:
        self._set(ask, released=released)

    def set_cause(self, ask: RunAsk, cause: str) -> None:
        self._set(ask, cause=ask.cause or cause)

    def close(self, ask: RunAsk, outcome: str, answer: str = "") -> None:
        self._set(ask, outcome=outcome, answer=answer, draft=None)


class Spending(Owner):
    def add(self, project: str, at: float, starts: int, cost: float | None) -> None:
        self._store.run("INSERT INTO spending VALUES (?, ?, ?, ?)", project, at, starts, cost)

    def total(self, project: str, since: float) -> tuple[int, float | None]:
        """The starts and the cost. If no agent reported one, that is None."""
        sql = "SELECT sum(starts), sum(cost) FROM spending WHERE project = ? AND at > ?"
        starts, cost = self._store.rows(sql, project, since)[0]
        return starts or 0, cost

    def forget_before(self, at: float) -> None:
        self._store.run("DELETE FROM spending WHERE at < ?", at)
