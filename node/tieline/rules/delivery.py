"""How far an entry has come towards one seat. `status`, the page and a send's forecast all ask here."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from tieline.rules import entries
from tieline.rules.waking import Reason, Wake


class Stage(StrEnum):
    PARKED = "parked"
    UNSENT = "unsent"
    CARRIED = "carried"
    DELIVERED = "delivered"
    UNDELIVERABLE = "undeliverable"
    WOKEN = "woken"
    READ = "read"
    QUEUED = (
        "queued"  # For an agent on call. Its machine's card tells of this and the next, and no mark does.
    )
    WAITING = "waiting"
    WORKING = "working"
    BLOCKED = "blocked"
    STALLED = "stalled"
    ANSWERED = "answered"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"


# The stages that a seat's machine reports, each with the field that holds its time. A later one outranks an
# earlier, so that they may arrive in any order.
TIMES = {
    Stage.DELIVERED: "delivered_at",
    Stage.UNDELIVERABLE: "failed_at",
    Stage.WOKEN: "woken_at",
    Stage.READ: "read_at",
    Stage.WORKING: "working_at",
    Stage.ANSWERED: "answered_at",
}


class Outlook(Enum):
    """What becomes of an unread entry's wake-up, as things stand."""

    SPARED = auto()
    GONE = auto()
    WAITING = auto()
    HELD = auto()
    COMING = auto()
    DEAF = auto()
    UNKNOWN = auto()  # A guest's machine is not told what a seat is doing.


@dataclass(slots=True)
class Delivery:
    """What is known of one entry at one seat."""

    entry: str
    seat: str
    meant: bool = True  # False for a seat that only shares the room of an addressed entry.
    wake: Wake | None = None
    reason: Reason | None = None
    wave: int = 0  # From 1, if triage put the seat in one.
    note: str = ""
    delivered_at: float | None = None
    woken_at: float | None = None
    read_at: float | None = None
    working_at: float | None = None
    answered_at: float | None = None

    def hops(self) -> dict[Stage, float]:
        times = ((stage, getattr(self, field, None)) for stage, field in TIMES.items())
        return {stage: at for stage, at in times if at is not None}

    def furthest(self) -> Stage | None:
        return next(reversed(self.hops()), None)

    def effect(self) -> str:
        """What it did to the seat: failed, woke it, is due to, was read first, or spared it for a Reason."""
        hops = self.hops()
        if outcome := next((stage for stage in (Stage.UNDELIVERABLE, Stage.WOKEN) if stage in hops), None):
            return outcome
        if self.wake in (Wake.WAITING, Wake.DUE) and Stage.READ in hops:
            return Wake.READ_FIRST  # Another machine sends no word of that.
        return self.reason or (self.wake if self.wake in (Wake.WAITING, Wake.DUE, Wake.READ_FIRST) else "")


def in_transit(progress: Stage, *, is_member: bool) -> Stage:
    """The stage of a seat whose machine has reported nothing, and may have left the mesh."""
    return progress if is_member or progress is Stage.DELIVERED else Stage.UNDELIVERABLE


def overtaken(stage: Stage, entry_state: str) -> Stage | None:
    """The stage of a seat that had not answered when the entry went stale."""
    if entry_state not in entries.STALE or stage is Stage.ANSWERED:
        return None
    return Stage.EXPIRED if entry_state == "expired" else Stage.WITHDRAWN


def outlook(reason: str | None, *, gone: bool, held: bool, wakeable: bool | None) -> Outlook:
    if reason:
        return Outlook.SPARED
    if gone:
        return Outlook.GONE
    if held:
        return Outlook.HELD
    if wakeable is None:
        return Outlook.UNKNOWN
    return Outlook.COMING if wakeable else Outlook.DEAF
