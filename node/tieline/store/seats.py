"""This machine's seats, and the session ids that stand for each."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from tieline.rules.names import HERE, OPERATOR, SHELL, Place
from tieline.store.asides import IN_OPEN_SPANS
from tieline.store.database import Store
from tieline.store.table import Table


@dataclass(slots=True)
class SeatFacts:
    """What is known of a seat on any machine."""

    name: str
    project: str
    named: bool = False
    harness: str = ""
    headless: bool = False
    liveness: str = "unknown"
    activity: str = "idle"
    busy_reason: str = ""
    quiet_until: float = 0
    focus: str = ""
    doing: str = ""
    files: str = ""  # One a line.
    seen_at: float = 0
    picked: int = 0  # The journal position at which `--any` last chose it.
    branch: str = ""


@dataclass(slots=True)
class Seat(SeatFacts):
    device: ClassVar[str] = HERE
    activity_at: float = 0
    focus_at: float = 0
    unread: int = 0
    away_from: int | None = None  # The journal position since which it is left out of broadcasts.
    token: str | None = None
    holder: str = ""  # The session's id; empty for a plain shell.
    pid: int = 0
    pid_start: float = 0
    pid_is_session: bool = False  # If not, the process shows life but its end shows nothing.
    folder: str = ""
    default_room: str = ""
    instructed: bool = False
    knows_remote: bool = False
    chain: str = ""  # Times of the wake-ups in a row that led here, separated by spaces.

    @property
    def place(self) -> Place:
        return Place(HERE, self.name)

    @property
    def away(self) -> bool:
        return self.away_from is not None

    @property
    def wake_ups(self) -> list[float]:
        return [float(at) for at in self.chain.split()]


class SessionProcess(NamedTuple):
    pid: int
    start: float
    headless: bool


NO_RUN = f"name NOT GLOB '*#run-{'[0-9a-f]' * 8}'"  # The usual form. `names.is_run` knows the rest.
_PRESENT = "INDEXED BY seats_present WHERE away_from IS NULL"


class SeatTable(Table[Seat]):
    _computed: ClassVar = {"unread": f"seats.unread + {IN_OPEN_SPANS}"}

    def __init__(self, store: Store) -> None:
        super().__init__(store, "seats", Seat, ("name",))

    def get(self, name: str) -> Seat | None:
        return self._get(name)

    def by_token(self, token: str) -> Seat | None:
        return self._first("WHERE token = ?", token)

    def by_session(self, key: str) -> list[Seat]:
        """The seats that a session id has had, the latest first."""
        return self._select("JOIN sessions ON seat = name WHERE key = ? ORDER BY sessions.rowid DESC", key)

    def last_run_by(self, pid: int, start: float, folder: str) -> list[Seat]:
        """The seats that a process has had in a folder: live ones first, and then the last to be active."""
        order = "ORDER BY away_from IS NOT NULL, activity_at DESC"
        return self._select(f"WHERE pid = ? AND pid_start = ? AND folder = ? {order}", pid, start, folder)

    def present(self) -> list[Seat]:
        return self._select(f"{_PRESENT} AND name != ?", OPERATOR)

    def names_present(self) -> list[str]:
        return self._store.column(f"SELECT name FROM seats {_PRESENT} AND name != ?", OPERATOR)

    def away(self, *, unnamed_too: bool, most: int = -1) -> list[Seat]:
        """Named ones first, and then the latest."""
        order = "ORDER BY named DESC, seen_at DESC LIMIT ?"
        return self._select(f"WHERE named >= ? AND away_from IS NOT NULL {order}", not unnamed_too, most)

    def gone_since(self, since: float, most: int) -> list[Seat]:
        """Unnamed ones, the latest first."""
        lately = "WHERE named = 0 AND away_from IS NOT NULL AND seen_at > ? AND liveness = 'gone'"
        return self._select(f"{lately} ORDER BY seen_at DESC LIMIT ?", since, most)

    def count(self) -> int:
        return int(self._store.value("SELECT count(*) FROM seats")) - bool(self.get(OPERATOR))

    def of_project(self, project: str) -> list[Seat]:
        return self._select("WHERE project = ? AND away_from IS NULL", project)

    def addressable(self, project: str) -> list[Seat]:
        """The same, without most of the runs' seats."""
        return self._select(
            f"INDEXED BY seats_not_runs WHERE project = ? AND away_from IS NULL AND {NO_RUN}", project
        )

    def any_of_project(self, project: str) -> Seat | None:
        return self._first("WHERE project = ?", project)

    def last_agent(self, project: str) -> Seat | None:
        return self._first("WHERE project = ? AND name != ?", project, f"{project}#{SHELL}")

    def folders(self, most: int) -> list[tuple[str, str]]:
        """Projects with the folders that their seats have worked in, the latest first."""
        return self._store.rows(
            "SELECT project, folder FROM seats WHERE folder != ''"
            " GROUP BY 1, 2 ORDER BY max(seen_at) DESC LIMIT ?",
            most,
        )

    def in_room(self, room: str) -> list[Seat]:
        return self._select("JOIN members ON seat = name WHERE room = ? AND device = '' AND present", room)

    def with_unread(self, names: Iterable[str]) -> list[Seat]:
        return self._select("WHERE name IN (SELECT value FROM json_each(?)) AND unread", json.dumps([*names]))

    def lapsed(self, busy_before: float, now: float) -> list[Seat]:
        """Those whose turn has been silent too long, or whose quiet has run out."""
        lapsed = "activity = 'busy' AND activity_at <= ? OR quiet_until BETWEEN 1 AND ?"
        return self._select(f"{_PRESENT} AND ({lapsed})", busy_before, now)

    def forgotten(self, before: float) -> list[Seat]:
        return self._select("WHERE away_from IS NOT NULL AND NOT (named OR unread) AND seen_at < ?", before)

    def remove(self, row: Seat) -> None:
        self.drop_aliases(row)
        super().remove(row)

    def alias(self, seat: Seat, key: str) -> None:
        """Lets a session id stand for the seat."""
        self._store.run("INSERT OR REPLACE INTO sessions VALUES (?, ?)", key, seat.name)

    def has_alias(self, seat: Seat, key: str) -> bool:
        return bool(self._store.value("SELECT 1 FROM sessions WHERE key = ? AND seat = ?", key, seat.name))

    def aliases(self, seat: Seat) -> list[str]:
        return self._store.column("SELECT key FROM sessions WHERE seat = ? ORDER BY rowid", seat.name)

    def take_over(self, seat: Seat, former: Seat) -> None:
        """What a session has said of itself goes with it to its new name."""
        kept = (
            "activity",
            "activity_at",
            "busy_reason",
            "quiet_until",
            "focus",
            "focus_at",
            "files",
            "doing",
        )
        self._set(
            seat, **{key: getattr(former, key) for key in (*kept, "default_room", "instructed", "chain")}
        )

    def latest_alias(self, seat: Seat) -> str:
        latest = "SELECT key FROM sessions WHERE seat = ? ORDER BY rowid DESC LIMIT 1"
        return str(self._store.value(latest, seat.name))

    def other_processes(self, seat: Seat) -> list[SessionProcess]:
        rows = self._store.rows("SELECT pid, start, headless FROM other_processes WHERE seat = ?", seat.name)
        return [SessionProcess(pid, start, bool(headless)) for pid, start, headless in rows]

    def set_other_processes(self, seat: Seat, processes: Iterable[SessionProcess]) -> None:
        self._store.run("DELETE FROM other_processes WHERE seat = ?", seat.name)
        for process in processes:
            self._store.run("INSERT INTO other_processes VALUES (?, ?, ?, ?)", seat.name, *process)

    def drop_alias(self, key: str) -> None:
        self._store.run("DELETE FROM sessions WHERE key = ?", key)

    def drop_aliases(self, seat: Seat) -> None:
        self._store.run("DELETE FROM sessions WHERE seat = ?", seat.name)
        self.set_other_processes(seat, ())

    def set_token(self, seat: Seat, token: str) -> None:
        self._set(seat, token=token)

    def set_holder(self, seat: Seat, holder: str, harness: str, token: str) -> None:
        self._set(seat, holder=holder, harness=harness, token=token, pid=0, pid_is_session=False)

    def start_afresh(self, seat: Seat) -> None:
        """What the last session knew or could do ends with it."""
        self._set(
            seat, headless=False, instructed=False, knows_remote=False, quiet_until=0, doing="", chain=""
        )

    def set_process(self, seat: Seat, pid: int, start: float, *, is_session: bool) -> None:
        self._set(seat, pid=pid, pid_start=start, pid_is_session=is_session)

    def set_present(self, seat: Seat, liveness: str, harness: str, *, headless: bool) -> bool:
        return self._set(seat, liveness=liveness, away_from=None, harness=harness, headless=headless)

    def set_unknown(self, seat: Seat, away_from: int | None) -> None:
        self._set(seat, liveness="unknown", pid=0, away_from=away_from)

    def set_gone(self, seat: Seat, now: float, away_from: int) -> None:
        self._set(seat, liveness="gone", activity="idle", busy_reason="", seen_at=now, away_from=away_from)

    def pull_back(self, now: float) -> None:
        times = "activity_at = min(activity_at, ?1), focus_at = min(focus_at, ?1), seen_at = min(seen_at, ?1)"
        self._store.run(f"UPDATE seats SET {times} WHERE max(activity_at, focus_at, seen_at) > ?1", now)

    def set_seen(self, seat: Seat, now: float) -> None:
        self._set(seat, seen_at=now)

    def set_folder(self, seat: Seat, folder: str) -> None:
        self._set(seat, folder=folder)

    def set_branch(self, seat: Seat, branch: str) -> None:
        self._set(seat, branch=branch)

    def set_default_room(self, seat: Seat, room: str) -> None:
        self._set(seat, default_room=room)

    def set_activity(self, seat: Seat, activity: str, now: float) -> bool:
        return self._set(seat, activity=activity, activity_at=now)

    def set_prompt(self, seat: Seat, doing: str) -> bool:
        return self._set(seat, doing=doing, chain="")

    def set_quiet(self, seat: Seat, until: float) -> bool:
        return self._set(seat, quiet_until=until)

    def set_busy(self, seat: Seat, reason: str) -> bool:
        return self._set(seat, busy_reason=reason)

    def set_focus(self, seat: Seat, focus: str, files: Iterable[str], now: float) -> None:
        self._set(seat, focus=focus, files="\n".join(files), focus_at=now)

    def set_chain(self, seat: Seat, wake_ups: Sequence[float]) -> None:
        self._set(seat, chain=" ".join(f"{at:.1f}" for at in wake_ups))

    def set_picked(self, seat: Seat, position: int) -> None:
        self._set(seat, picked=position)

    def set_instructed(self, name: str) -> None:
        self._store.run("UPDATE seats SET instructed = 1 WHERE name = ? AND NOT instructed", name)

    def set_knows_remote(self, seat: Seat) -> None:
        self._set(seat, knows_remote=True)

    def forget_instructions(self, seat: Seat) -> None:
        self._set(seat, instructed=False, knows_remote=False)
