"""What a device's role lets it read. Between a guest and anyone else, only the guest's rooms pass."""

from collections.abc import Container
from typing import NamedTuple


class Party(NamedTuple):
    role: str
    rooms: Container[str]  # A guest's.

    @property
    def is_guest(self) -> bool:
        return self.role == "guest"


def shared(room: str | None, *parties: Party) -> bool:
    """Whether an entry in the room may pass among them. A guest shares no direct entry, which has none."""
    return all(room and room in party.rooms for party in parties if party.is_guest)
