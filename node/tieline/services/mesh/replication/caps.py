"""How many bytes one device may bring to this node. Past its cap, its lane waits with the sender."""

from tieline.rules import budget
from tieline_relay.records import Role
from tieline_relay.sync.journal import NotStored

# For each lane, and for cards: this much at once, refilled over a day.
DAILY_BYTES = {Role.ADMIN: 4 << 30, Role.MEMBER: 4 << 30, Role.GUEST: 256 << 20}
EVENT_OVERHEAD = 512  # What an event's rows and indexes are reckoned to add to its bytes.
PRESENCE_BYTES = 1 << 20  # Of one card, so that it always fits a frame.


def charge(role: Role, spent: float, at: float, now: float, size: int) -> float:
    """What is spent once `size` more bytes are taken. They are refused only if the cap was reached before."""
    cap = DAILY_BYTES[role]
    level = budget.level(spent, at, now, budget.Rate(2 * cap, cap // (24 * 60)))
    if level >= cap:
        raise NotStored(f"the sender is over its cap of {cap >> 20:,} MiB a day, so the rest must wait")
    return level + size
