"""The node's side of the protocol's `Journal`: lanes out of its journal, and peers' lanes into it."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import product

import apsw
from google.protobuf.message import DecodeError

from tieline.errors import Unavailable
from tieline.services.mesh.replication import caps
from tieline.services.mesh.replication.expelling import expel
from tieline.services.mesh.replication.hosts import MeshPeers
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.mesh.replication.pace import Pace
from tieline.services.mesh.replication.receiving import Receiving
from tieline.services.mesh.replication.scope import Scope, terms
from tieline.store import file
from tieline.store.database import DISK_FAULTS
from tieline.store.former import LastKnown
from tieline.store.lanes import LaneRow, LaneStore
from tieline.store.roster import RosterStore
from tieline_proto.events_pb2 import Presence
from tieline_proto.lanes_pb2 import Cursor, Item, PeerRecord
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId
from tieline_relay.membership import Member, Standing
from tieline_relay.sync.exchange import Exchange
from tieline_relay.sync.journal import Batch, NotStored, Outgoing
from tieline_relay.sync.limits import FILES, LANES, MAIL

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


class Replication:
    """Give it to an exchange as its journal, and then `attach` that exchange."""

    peers: MeshPeers

    def __init__(self, mailroom: Mailroom, device: DeviceId) -> None:
        self._mailroom = mailroom
        self._ctx = mailroom.ctx
        self._lanes = LaneStore(mailroom.ctx.store)
        self.paired = self._lanes.enter(device)
        self._seen = self._lanes.end()
        self._pace = Pace()
        self._is_unconfirmed = RosterStore(mailroom.ctx.store).is_unconfirmed()
        self._receiving = Receiving(mailroom, self._lanes)
        self._scopes: dict[DeviceId, Scope] = {}

    def attach(self, exchange: Exchange, wake: Callable[[], None], linger: Callable[[], None]) -> None:
        """`wake` is called when there is something to send at once, and `linger` when it may wait."""
        self._exchange, self._wake, self._linger = exchange, wake, linger
        self.peers = MeshPeers(exchange, self._ctx.now, lambda: self._is_unconfirmed)
        self._ctx.journal_grew.callbacks.append(self._journal_grew)
        self._ctx.presence_changed.callbacks.append(self._presence_changed)

    def detach(self) -> None:
        self._ctx.journal_grew.callbacks.remove(self._journal_grew)
        self._ctx.presence_changed.callbacks.remove(self._presence_changed)

    def resume(self) -> None:
        """Ends the silence that follows a restore."""
        self._is_unconfirmed = False
        self._exchange.presence_changed()
        self._wake()

    def set_aside(self) -> dict[str, tuple[int, str]]:
        """For each device, how many of its events were not applied, and the latest reason."""
        return self._lanes.asides()

    def confirmed_through(self) -> int:
        """The journal position up to which no standing peer is owed anything."""
        through = self._ctx.tables.journal.head()
        for member in self._standing():
            if (scope := self._scopes.get(member.device)) is None:
                return min(through, self.paired)
            for lane in LANES:
                with closing(self._rows(scope, lane, self._exchange.confirmed(member.device, lane))) as rows:
                    if owed := next(rows, None):
                        through = min(through, owed.position - 1)
        return through

    def unsent(self) -> dict[DeviceId, int]:
        """The standing peers for which an entry, a withdrawal or a file is only on this machine.

        With each comes the position after which no entry has reached it or a carrier.
        """
        found = {}
        for device in (member.device for member in self._standing() if member.device in self._scopes):
            if position := self._first_unsent(device, MAIL, "entry"):
                found[device] = position - 1
            elif self._first_unsent(device, MAIL, "withdrawal") or self._first_unsent(device, FILES, "chunk"):
                found[device] = self._lanes.end()
        return found

    def last_known(self) -> list[LastKnown]:
        """How far each lane has come, with its peer or with a carrier."""
        found, end = [], self._lanes.end()
        for device, lane in product(self._scopes, LANES):
            unsent = self._first_unsent(device, lane, "entry" if lane == MAIL else "chunk")
            is_member = self.peers[device].standing == "member"
            confirmed = self._exchange.confirmed(device, lane)
            carried = (unsent - 1 if unsent else end) if is_member else confirmed
            found.append(LastKnown(device, lane, end, confirmed, carried))
        return found

    def give_up(self, upto: int) -> None:
        """Tells the writers of what is about to be pruned, and is not confirmed, that it will not arrive."""
        for member in self._standing():
            confirmed = max(self.paired, self._exchange.confirmed(member.device, MAIL))
            reason = "it was pruned before its machine confirmed it"
            self._mailroom.bounces.cut_off(member.device, confirmed, reason, upto)
        self._exchange.lanes_thinned(self._ctx.now())

    # What the protocol asks of a journal

    @_stored()
    def load(self) -> Mapping[DeviceId, PeerRecord]:
        return {device: PeerRecord.FromString(record) for device, record in self._lanes.records()}

    @_stored()
    def save(self, records: Mapping[DeviceId, PeerRecord]) -> None:
        with self._ctx.store.transaction():
            for device, record in records.items():
                self._lanes.save_record(device, record.SerializeToString())

    @_stored()
    def meet(self, peer: Member) -> bytes:
        own = self._exchange.roster.view(self._ctx.now()).members[self._exchange.device]
        scope = terms(own, peer)
        met = self._lanes.meet(peer.device, scope)
        if peer.device not in self._scopes:
            self._receiving.retry(peer.device)
        if peer.standing is Standing.MEMBER and not self._lanes.is_standing(peer.device):
            with self._ctx.store.transaction():
                self._lanes.set_standing(peer.device, True)
        self._scopes[peer.device] = Scope(own, peer, self.paired, met)
        return scope

    @_stored()
    def part(self, peer: Member, confirmed: int) -> None:
        if self._lanes.is_standing(peer.device):
            with self._ctx.store.transaction():
                self._mailroom.bounces.cut_off(peer.device, max(self.paired, confirmed), _GONE[peer.standing])
                self._lanes.set_standing(peer.device, False)
        if peer.standing is Standing.REVOKED and not self._lanes.is_expelled(peer.device):
            with self._ctx.store.transaction():
                expel(self._mailroom, peer.device)
                self._lanes.set_expelled(peer.device)

    @_stored()
    def head(self, lane: int) -> int:
        return 0 if self._is_unconfirmed else self._lanes.head(lane)

    @_stored()
    def read(self, peer: Member, lane: int, after: int, size: int) -> Batch:
        scope = self._scopes[peer.device]
        events: list[Outgoing] = []
        with closing(self._rows(scope, lane, after)) as rows:
            for row in rows:
                if size <= 0:
                    return Batch(events, more=True)
                history = not row.addressed and scope.is_history(row.position, row.at)
                events.append(Outgoing(row.position, row.id, row.body, history))
                size -= len(row.body)
        return Batch(events, more=False)

    @_stored()
    def count(self, peer: Member, lane: int, after: int) -> int:
        scope = self._scopes[peer.device]
        return sum(
            n for kind, room, n in self._lanes.tally(scope.reach, lane, after) if scope.admits(kind, room)
        )

    @_stored()
    def event_id(self, position: int) -> str | None:
        return self._lanes.event_id(position)

    @_stored()
    def read_by(self, peer: Member, event_id: str) -> Sequence[str]:
        receipts = self._ctx.tables.receipts.from_device(event_id, peer.device)
        return [receipt.seat for receipt in receipts if receipt.read_at is not None]

    @_stored()
    def cursors(self, peer: DeviceId) -> Sequence[Cursor]:
        return [Cursor.FromString(cursor) for cursor in self._lanes.cursors(peer)]

    @_stored()
    def apply(self, peer: Member, items: Sequence[Item], cursor: Cursor, behind: bool) -> None:
        device, lane, now = peer.device, cursor.lane, self._ctx.now()
        size = sum(item.ByteSize() + caps.EVENT_OVERHEAD for item in items)
        owner = f"lane {lane} {device}"
        spent = caps.charge(peer.role, *self._ctx.tables.buckets.spent(owner), now, size)

        def finish() -> None:
            self._lanes.move(device, lane, cursor.SerializeToString())
            self._ctx.tables.buckets.spend(owner, spent, now)

        self._receiving.take(device, lane, items, behind, finish)

    @_stored()
    def presence(self, peer: Member) -> bytes:
        if self._is_unconfirmed:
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

    def _rows(self, scope: Scope, lane: int, after: int) -> Generator[LaneRow]:
        with closing(self._lanes.rows(scope.reach, lane, after)) as rows:
            yield from (row for row in rows if scope.admits(row.kind, row.room))

    def _first_unsent(self, device: DeviceId, lane: int, kind: str) -> int | None:
        with closing(self._rows(self._scopes[device], lane, self._exchange.confirmed(device, lane))) as rows:
            positions = (row.position for row in rows if row.kind == kind)
            return next(
                (at for at in positions if self._exchange.progress(device, lane, at) == "unsent"), None
            )

    def _standing(self) -> list[Member]:
        view = self._exchange.roster.view(self._ctx.now())
        members = (view.members[DeviceId(device)] for device in self.peers)
        return [member for member in members if member.standing is Standing.MEMBER and not member.awaited]

    def _presence_changed(self) -> None:
        self._exchange.presence_changed()
        self._linger()

    def _journal_grew(self) -> None:
        seen, self._seen = self._seen, self._lanes.end()
        if self._pace.is_urgent(self._lanes.news(seen), self._ctx.now()):
            self._wake()
        else:
            self._linger()
