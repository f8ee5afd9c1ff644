"""The node's side of the sync protocol: lanes out of its journal, and peers' lanes into it."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

import apsw
from google.protobuf.message import DecodeError

from tieline.errors import Unavailable
from tieline.services.mesh.replication import caps
from tieline.services.mesh.replication.expelling import expel
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.mesh.replication.receiving import Receiving
from tieline.services.mesh.replication.scope import Scope, terms
from tieline.store import file
from tieline.store.database import DISK_FAULTS
from tieline.store.lanes import LaneRow, LaneStore
from tieline.store.roster import RosterStore
from tieline_proto.events_pb2 import Presence
from tieline_proto.lanes_pb2 import Cursor, Item, PeerRecord
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId
from tieline_relay.membership import Member, Standing
from tieline_relay.sync.journal import Batch, NotStored, Outgoing
from tieline_relay.sync.limits import MAIL

_GONE = {
    Standing.LEFT: "its machine left the mesh without confirming it",
    Standing.EXPIRED: "its machine's token expired before it confirmed it",
    Standing.LAPSED: "its machine was admitted and has not come",
    Standing.REVOKED: "its machine was revoked before it confirmed it",
}


@contextmanager
def _stored() -> Iterator[None]:
    """A peer may be shown the message, so it names no path."""
    try:
        yield
    except (Unavailable, *DISK_FAULTS) as error:
        full = isinstance(error.__cause__ or error, apsw.FullError)
        raise NotStored("its disk is full" if full else "its database cannot be used") from error


class Lanes:
    """What an exchange is given as its store. `me` says how the roster has this device now."""

    def __init__(self, mailroom: Mailroom, device: DeviceId, me: Callable[[], Member]) -> None:
        self.table = LaneStore(mailroom.ctx.store)
        self.paired = self.table.enter(device)
        self.scopes: dict[DeviceId, Scope] = {}
        self.is_unconfirmed = RosterStore(mailroom.ctx.store).is_unconfirmed()
        self._mailroom = mailroom
        self._ctx = mailroom.ctx
        self._me = me
        self._receiving = Receiving(mailroom, self.table)

    @_stored()
    def load(self) -> Mapping[DeviceId, PeerRecord]:
        return {device: PeerRecord.FromString(record) for device, record in self.table.records()}

    @_stored()
    def save(self, records: Mapping[DeviceId, PeerRecord]) -> None:
        with self._ctx.store.transaction():
            for device, record in records.items():
                self.table.save_record(device, record.SerializeToString())

    @_stored()
    def meet(self, peer: Member) -> bytes:
        own = self._me()
        scope = terms(own, peer)
        met = self.table.meet(peer.device, scope)
        if peer.device not in self.scopes:
            self._receiving.retry(peer.device)
        if peer.standing is Standing.MEMBER and not self.table.is_standing(peer.device):
            with self._ctx.store.transaction():
                self.table.set_standing(peer.device, True)
        new = Scope(own, peer, self.paired, met)
        if (old := self.scopes.get(peer.device)) and terms(old.own, old.peer) != scope:
            self._give_up_beyond(new)
        self.scopes[peer.device] = new
        return scope

    def _give_up_beyond(self, scope: Scope) -> None:
        """Tells the writers of what a change of role has put out of the peer's reach before it arrived."""
        device = scope.peer.device
        record = self.load().get(device)
        confirmed = record.lanes[MAIL].confirmed if record and record.lanes else 0
        with self._ctx.store.transaction():
            for filed in self._ctx.tables.entries.own_between(max(self.paired, confirmed), self.table.end()):
                if not scope.admits("entry", filed.room):
                    self._mailroom.bounces.fail(filed, device, "one of the two machines became a guest first")

    @_stored()
    def part(self, peer: Member, confirmed: int) -> None:
        if self.table.is_standing(peer.device):
            with self._ctx.store.transaction():
                self._mailroom.bounces.cut_off(peer.device, max(self.paired, confirmed), _GONE[peer.standing])
                self.table.set_standing(peer.device, False)
        if peer.standing is Standing.REVOKED and not self.table.is_expelled(peer.device):
            with self._ctx.store.transaction():
                expel(self._mailroom, peer.device)
                self.table.set_expelled(peer.device)

    @_stored()
    def head(self, lane: int) -> int:
        return 0 if self.is_unconfirmed else self.table.head(lane)

    @_stored()
    def read(self, peer: Member, lane: int, after: int, size: int) -> Batch:
        scope = self.scopes[peer.device]
        events: list[Outgoing] = []
        with closing(self.rows(scope, lane, after)) as rows:
            for row in rows:
                if size <= 0:
                    return Batch(events, more=True)
                history = not row.addressed and scope.is_history(row.position, row.at)
                events.append(Outgoing(row.position, row.id, row.body, history, row.kind == "marks"))
                size -= len(row.body)
        return Batch(events, more=False)

    @_stored()
    def count(self, peer: Member, lane: int, after: int) -> int:
        scope = self.scopes[peer.device]
        return sum(
            n for kind, room, n in self.table.tally(scope.reach, lane, after) if scope.admits(kind, room)
        )

    @_stored()
    def event_id(self, position: int) -> str | None:
        return self.table.event_id(position)

    @_stored()
    def read_by(self, peer: Member, event_id: str) -> Sequence[str]:
        receipts = self._ctx.tables.receipts.from_device(event_id, peer.device)
        return [receipt.seat for receipt in receipts if receipt.read_at is not None]

    @_stored()
    def cursors(self, peer: DeviceId) -> Sequence[Cursor]:
        return [Cursor.FromString(cursor) for cursor in self.table.cursors(peer)]

    @_stored()
    def apply(self, peer: Member, items: Sequence[Item], cursor: Cursor, behind: bool) -> None:
        device, lane, now = peer.device, cursor.lane, self._ctx.now()
        size = sum(item.ByteSize() + caps.EVENT_OVERHEAD for item in items)
        owner = f"lane {lane} {device}"
        spent = caps.charge(peer.role, *self._ctx.tables.buckets.spent(owner), now, size)

        def finish() -> None:
            self.table.move(device, lane, cursor.SerializeToString())
            self._ctx.tables.buckets.spend(owner, spent, now)

        self._receiving.take(device, lane, items, behind, finish)

    @contextmanager
    def together(self) -> Iterator[None]:
        with _stored(), self._ctx.store.transaction():
            yield

    @_stored()
    def presence(self, peer: Member) -> bytes:
        if self.is_unconfirmed:
            return b""
        card = self._mailroom.cards.write(peer.device)
        if card.ByteSize() > caps.PRESENCE_BYTES:
            for seat in card.seats:
                seat.ClearField("files")
        while card.seats and card.ByteSize() > caps.PRESENCE_BYTES:
            del card.seats[len(card.seats) * 3 // 4 :]
        return card.SerializeToString()

    @_stored()
    def hear(self, peer: Member, presence: bytes) -> None:
        try:
            card = Presence.FromString(presence)
        except DecodeError as error:
            raise PeerFault("a card's presence is malformed") from error
        with self._ctx.store.transaction():
            before, owner, now = file.used(self._ctx.store), f"cards {peer.device}", self._ctx.now()
            self._mailroom.intake.hear(peer.device, card)
            # Most cards only change what is known, so a device is charged for what the database grows by.
            if (growth := file.used(self._ctx.store) - before) > 0:
                self._ctx.tables.buckets.spend(
                    owner, caps.charge(peer.role, *self._ctx.tables.buckets.spent(owner), now, growth), now
                )

    def rows(self, scope: Scope, lane: int, after: int) -> Generator[LaneRow]:
        with closing(self.table.rows(scope.reach, lane, after)) as rows:
            yield from (row for row in rows if scope.admits(row.kind, row.room))
