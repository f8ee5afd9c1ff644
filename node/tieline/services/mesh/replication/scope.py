"""What one peer may see of this node's journal."""

from dataclasses import dataclass
from functools import cached_property

from tieline.rules import roles
from tieline.rules.roles import Party
from tieline.store.lanes import Reach
from tieline_relay.membership import Member
from tieline_relay.records import Role

HISTORY = 30 * 86_400.0  # How far back a newcomer that is not a guest is sent what was written.


def terms(own: Member, peer: Member) -> bytes:
    """Changes exactly when the peer may see something else. A re-issued token changes nothing."""
    limits = [sorted(side.rooms.tags) if side.role is Role.GUEST else [] for side in (own, peer)]
    return b"/".join([peer.role.encode(), *(b"".join(tags) for tags in limits)])


@dataclass(frozen=True)
class Scope:
    own: Member
    peer: Member
    paired: int
    met: int

    @cached_property
    def reach(self) -> Reach:
        """Once the peer is known here, positions decide, so that no clock can keep mail from it."""
        since = self.peer.admitted_at - (0 if self.peer.role is Role.GUEST else HISTORY)
        return Reach(self.peer.device, self.peer.role is Role.ADMIN, self.paired, self.met, since)

    @cached_property
    def guests(self) -> list[Party]:
        return [Party(side.role, side.rooms) for side in (self.own, self.peer) if side.role is Role.GUEST]

    def admits(self, kind: str, room: str | None) -> bool:
        """A guest too is told, and tells, of an event that was set aside."""
        return not self.guests or kind == "set_aside" or roles.shared(room, *self.guests)

    def is_history(self, position: int, at: float) -> bool:
        return position <= self.met and at < self.peer.admitted_at
