"""What the protocol needs of a node. Events are opaque bytes here."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tieline_proto.lanes_pb2 import Cursor, Item, PeerRecord
from tieline_relay.errors import MeshError
from tieline_relay.keys import DeviceId
from tieline_relay.membership import Member


class NotStored(MeshError):
    """A store could not or would not do something, and is unchanged. The message may be shown to a peer."""


class Outgoing(NamedTuple):
    position: int
    id: str
    body: bytes
    history: bool
    can_wait: bool = False  # no wake-up depends on it


@dataclass(frozen=True)
class Batch:
    events: Sequence[Outgoing]
    more: bool


class LaneJournal(Protocol):
    """Any method may raise NotStored."""

    def load(self) -> Mapping[DeviceId, PeerRecord]: ...

    def save(self, records: Mapping[DeviceId, PeerRecord]) -> None:
        """Losing a save costs a resend and nothing else."""

    def meet(self, peer: Member) -> bytes:
        """Fixes what the peer may see, and returns bytes that change when that does."""

    def part(self, peer: Member, confirmed: int) -> None:
        """The peer is out of the mesh, and is sent no mail past `confirmed`. It may be said twice."""

    def head(self, lane: int) -> int:
        """The position of this node's last committed event in the lane, whoever may see it."""

    def read(self, peer: Member, lane: int, after: int, size: int) -> Batch:
        """The peer's next events, up to and including the one that passes `size` bytes."""

    def count(self, peer: Member, lane: int, after: int) -> int: ...

    def event_id(self, position: int) -> str | None:
        """The id of this node's own event at a position."""

    def read_by(self, peer: Member, event_id: str) -> Sequence[str]:
        """Those on the peer who are known to have read the event."""

    def cursors(self, peer: DeviceId) -> Sequence[Cursor]: ...

    def apply(self, peer: Member, items: Sequence[Item], cursor: Cursor, behind: bool) -> None:
        """Applies the events and moves the cursor in one durable transaction."""

    def together(self) -> AbstractContextManager[None]:
        """What is applied inside shares one durable transaction, and is undone if that fails."""

    def presence(self, peer: Member) -> bytes:
        """The seats and rooms that the peer may see."""

    def hear(self, peer: Member, presence: bytes) -> None: ...
