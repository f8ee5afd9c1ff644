"""Calls, each with the state that its steps add up to."""

from dataclasses import dataclass

from tieline.rules import calls, names
from tieline.rules.names import Place
from tieline.store.database import Store
from tieline.store.table import Table


@dataclass(slots=True)
class Call:
    id: str
    seq: int
    caller_device: str
    caller: str
    callee_device: str
    callee: str
    subject: str
    state: str
    voicemail: bool = False
    reason: str = ""
    summary: str = ""
    screened: bool = False  # The callee's node has chosen between a ring and a busy signal.
    active_at: float = 0

    @property
    def ends(self) -> tuple[Place, Place]:
        return Place(self.caller_device, self.caller), Place(self.callee_device, self.callee)

    def role(self, place: Place) -> str:
        """Empty for a seat that has no part in it."""
        caller, callee = self.ends
        if place in (caller, callee):
            return calls.CALLER if place == caller else calls.CALLEE
        return calls.OPERATOR if place.seat == names.OPERATOR else ""


_NEWEST = "ORDER BY seq DESC LIMIT ?"


class CallTable(Table[Call]):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "calls", Call, ("id",))

    def get(self, call_id: str) -> Call | None:
        return self._get(call_id)

    def live(self, place: Place | None = None) -> list[Call]:
        """The oldest first: all, or those of one seat."""
        found = self._select("INDEXED BY calls_live WHERE state != 'ended' ORDER BY seq")
        return [call for call in found if place is None or place in call.ends]

    def latest(self, most: int) -> list[Call]:
        return self._select(_NEWEST, most)

    def made_by(self, place: Place, most: int) -> list[Call]:
        return self._select(f"WHERE caller_device = ? AND caller = ? {_NEWEST}", *place, most)

    def made_to(self, place: Place, most: int) -> list[Call]:
        return self._select(f"WHERE callee_device = ? AND callee = ? {_NEWEST}", *place, most)

    def set_active(self, call: Call, now: float) -> None:
        self._set(call, active_at=now)

    def pull_back(self, now: float) -> None:
        self._store.run("UPDATE calls SET active_at = ?1 WHERE state != 'ended' AND active_at > ?1", now)

    def forget_words(self, call: Call, words: str, stand_in: str) -> None:
        self._set(
            call, summary=call.summary.replace(words, stand_in), reason=call.reason.replace(words, stand_in)
        )

    def set_screened(self, call: Call) -> None:
        self._set(call, screened=True)

    def set_outcome(self, call: Call, outcome: calls.Outcome) -> None:
        self._set(
            call,
            state=outcome.state,
            voicemail=outcome.voicemail,
            reason=outcome.reason,
            summary=outcome.summary,
        )
