"""The spool's interface. tests/sync/spool_contract.py holds every store to it."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple, Protocol

from tieline_proto.lanes_pb2 import Beat, Card, Envelope, Holding, Parcel
from tieline_relay.keys import DeviceId, MeshId


class Pair(NamedTuple):
    mesh: MeshId
    sender: DeviceId
    recipient: DeviceId


class SpoolChange(NamedTuple):
    """What one process tells the others that share its spool.

    It kept a parcel that ends at `upto`, or, if that is 0, a card. With no recipient, a contact changed.
    """

    mesh: MeshId
    sender: DeviceId = DeviceId("")
    recipient: DeviceId = DeviceId("")
    lane: int = 0
    upto: int = 0


class PutResult(Enum):
    KEPT = auto()
    PUSHED_OUT = auto()  # kept, at the cost of later parcels
    FULL = auto()
    NEEDLESS = auto()  # the recipient's card covers it, or a higher epoch is held


class Spool(Protocol):
    """A call raises NotStored if the store fails. Only `flush` promises the disk.

    Each call is atomic, except that those which drop or expire may stop part-way and be made again.
    """

    def limit(self, mesh: MeshId, size: int) -> None:
        """Bounds a mesh's parcels together, and apart from them its cards. Each process is told anew."""

    def size(self, mesh: MeshId) -> int:
        """The bytes of a mesh's parcels."""

    def sizes(self) -> dict[MeshId, int]:
        """The same, of every mesh that has any."""

    def put_parcel(self, pair: Pair, parcel: Parcel, envelope: Envelope, now: float) -> PutResult:
        """Keeps a parcel in place of any that it contains or supersedes.

        Within a pair's quota, mail pushes out files, and an earlier position pushes out later ones.
        """

    def put_card(self, pair: Pair, card: Card, envelope: Envelope, now: float) -> Envelope | None:
        """Keeps a card and drops the parcels that it covers, or returns the rival that outranks it."""

    def put_beats(
        self, mesh: MeshId, sender: DeviceId, beats: Mapping[DeviceId, Beat], now: float
    ) -> list[DeviceId]:
        """Keeps each with the card that it is for, and gives the recipients that have no such card here."""

    def flush(self) -> None: ...

    def parcels(self, pair: Pair, lane: int, after: int, size: int, now: float) -> list[tuple[int, Envelope]]:
        """The parcels that end past `after`, each with its end, up to the one that reaches `size` bytes."""

    def card(self, pair: Pair, now: float) -> Envelope | None: ...

    def holding(self, pair: Pair, lane: int) -> Holding: ...

    def lanes_from(self, mesh: MeshId, sender: DeviceId) -> list[tuple[DeviceId, int]]:
        """The recipient and number of each lane that is held."""

    def lanes_for(self, mesh: MeshId, recipient: DeviceId, lane: int) -> list[tuple[DeviceId, int, int]]:
        """The sender, epoch and last position of each lane that is held."""

    def cards_for(self, mesh: MeshId, recipient: DeviceId) -> dict[DeviceId, int]:
        """The version of each sender's card."""

    def beats_for(self, mesh: MeshId, recipient: DeviceId, now: float) -> list[Beat]:
        """One for each sender's card: its latest, or else one that has only its version."""

    def note_linked(self, mesh: MeshId, device: DeviceId, process: str, until: float) -> None: ...

    def note_unlinked(self, mesh: MeshId, device: DeviceId, process: str) -> None:
        """Does nothing if the device has since linked with another process."""

    def contacts(self, mesh: MeshId, now: float) -> dict[DeviceId, bool]:
        """Every device that has ever linked, and whether it is linked now."""

    def devices(self, mesh: MeshId) -> list[DeviceId]:
        """Every device that the spool has anything of."""

    def drop(self, mesh: MeshId, device: DeviceId, *, sent_too: bool) -> None:
        """Drops the contact and what waits for it. With `sent_too`, also what it sent."""

    def drop_mesh(self, mesh: MeshId) -> None: ...

    def expire(self, mesh: MeshId, before: float) -> None: ...

    def close(self) -> None: ...
