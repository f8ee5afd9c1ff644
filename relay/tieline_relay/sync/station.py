"""A node's own end of its lanes: what it sends to each peer and by which link, and what it takes in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NamedTuple

from tieline_proto.lanes_pb2 import (
    Beat,
    Contents,
    Cursor,
    Envelope,
    Header,
    Holding,
    Item,
    LaneRecord,
    PeerRecord,
    Traffic,
)
from tieline_proto.mesh_pb2 import Record
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId, DeviceKeys
from tieline_relay.membership import Member, Membership, Standing
from tieline_relay.records import Role
from tieline_relay.roster import Roster
from tieline_relay.sync import beats, cursors
from tieline_relay.sync.cards import PeerCards
from tieline_relay.sync.envelope import Sealer
from tieline_relay.sync.faults import contained
from tieline_relay.sync.journal import LaneJournal, NotStored
from tieline_relay.sync.limits import FRAME_EVENTS, HEARTBEAT, LANES, MAIL, STALE, TRANSIT
from tieline_relay.sync.link import LinkState, OpenFrame
from tieline_relay.sync.news import RosterNews, digest_of
from tieline_relay.sync.outbound import Outbound
from tieline_relay.sync.peer import Peer

Opened = tuple[Header, Contents]


class _Step(NamedTuple):
    """What a frame brings of one lane."""

    peer: Peer
    items: list[Item]
    cursor: Cursor
    behind: bool


def _step(peer: Peer, lane: int, run: Sequence[Opened], more: bool) -> _Step | None:
    cursor, behind = peer.cursors[lane], more
    items: list[Item] = []
    for header, contents in run:
        if advanced := cursors.advance(cursor, header.parcel, contents.items):
            cursor = advanced[0]
            items += advanced[1]
            behind = more or header.parcel.upto.position < header.parcel.head
    return None if cursor is peer.cursors[lane] else _Step(peer, items, cursor, behind)


class Station:
    def __init__(
        self, keys: DeviceKeys, roster: Roster, journal: LaneJournal, learn: Callable[[list[Record]], None]
    ) -> None:
        self._device = keys.device
        self._roster = roster
        self._journal = journal
        self._learn = learn
        self._news = RosterNews(roster)
        self._sealer = Sealer(keys, roster.mesh)
        self._outbound = Outbound(journal, self._sealer)
        self._cards = PeerCards(journal, self._sealer, self._outbound, self._news)
        self._saved = dict(journal.load())
        self._presence_changed = False
        self._now = 0.0
        self.peers: dict[DeviceId, Peer] = {}  # every device that has lanes and is not revoked

    def follow(self, view: Membership, now: float) -> None:
        """Takes in a change of the roster. If it fails part-way, it can be done again."""
        self._news.roster_changed()
        with contained():
            self._save()
        for device, member in view.members.items():
            if member.standing is Standing.REVOKED or member.role is Role.RELAY or device == self._device:
                if gone := self.peers.pop(device, None):
                    self._saved[device] = gone.record
            else:
                scope = self._journal.meet(member)
                peer = self.peers.get(device) or self._new_peer(member)
                peer.member, peer.card, peer.presence = member, None, None
                self._outbound.set_scope(peer, scope, now)
                self.peers[device] = peer
            if member.standing is not Standing.MEMBER:
                self._journal.part(member, self.confirmed(device, MAIL))

    def confirmed(self, device: DeviceId, lane: int) -> int:
        record = self.peers[device].record if device in self.peers else self._saved.get(device)
        return record.lanes[lane].confirmed if record else 0

    def read_clock(self, now: float) -> None:
        """A clock that steps back must not make old word of a peer look fresh."""
        if now < self._now:
            for peer in self.peers.values():
                peer.record.heard_at = max(0.0, peer.record.heard_at - (self._now - now))
                peer.unsaved = True
        self._now = now

    def presence_changed(self) -> None:
        self._presence_changed = True

    def tick(self, links: Iterable[LinkState], now: float) -> None:
        for peer in self.peers.values():
            if abs(now - peer.issued_at) >= HEARTBEAT and peer.cloned(now):
                peer.card = None  # Twins show themselves by answering new cards.
        for link in links:
            for (device, lane), flow in link.flows.items():
                if device in self.peers:
                    self._outbound.resend_if_overdue(self.peers[device], lane, flow, now)
        self._save()

    def start_over(self, now: float) -> None:
        for peer in self.peers.values():
            self._outbound.start_over(peer, now)
        self._save()

    def _save(self) -> None:
        if unsaved := {device: peer.record for device, peer in self.peers.items() if peer.unsaved}:
            self._journal.save(unsaved)
            for device in unsaved:
                self.peers[device].unsaved = False

    def backlog(self, peer: Peer) -> int:
        return self._outbound.backlog(peer)

    # Sending

    def add_cards(self, link: LinkState, frame: OpenFrame, now: float) -> None:
        if self._presence_changed:
            for told in self.peers.values():
                if told.presence is not None:
                    self._cards.refresh_presence(told)
            self._presence_changed = False
        for device in (*link.recipients, *sorted(link.receipts_owed)):
            peer = self.peers.get(device)
            if not peer or peer.has_rival_twins(now):
                continue
            if peer.card is None or link.cards_sent.get(device) != peer.version:
                if frame.room <= 0:
                    frame.unfinished = True
                    return
                card = peer.card
                if card is None or abs(now - peer.issued_at) >= STALE:
                    card = self._cards.issue(peer, now)
                frame.traffic.cards.append(card)
                frame.room -= card.ByteSize()
                link.cards_sent[device] = peer.version
        link.receipts_owed.clear()
        self._add_beats(link, frame, now)

    def _add_beats(self, link: LinkState, frame: OpenFrame, now: float) -> None:
        if link.beat_at is None:
            link.beat_at = now
        elif abs(now - link.beat_at) >= HEARTBEAT:
            link.beat_at = now
            frame.traffic.beats.extend(
                self._cards.beat(self.peers[device], now) for device in link.recipients
            )

    def add_parcels(self, link: LinkState, lane: int, frame: OpenFrame, now: float) -> None:
        head = self._journal.head(lane) if link.recipients else 0
        for device in link.recipients:
            peer, flow = self.peers[device], link.flows[device, lane]
            if not head and flow.window.empty:
                continue
            while self._outbound.waiting(peer, lane, flow, head, now):
                records = self._news.for_peer(peer).for_parcel
                if records is None:
                    break
                if frame.room <= 0 or not flow.window.room:
                    frame.unfinished = True
                    break
                self._outbound.cut(peer, lane, flow, head, records, frame, now)
            frame.unreceipted |= not flow.window.empty

    # Receiving

    def open(self, header: Header, envelope: Envelope, now: float) -> Contents | None:
        """Opens an envelope for this node and learns the roster records in it."""
        peer = self.peers.get(DeviceId(header.sender))
        if peer is None:
            return None
        contents = self._sealer.open(peer.member.keys, header, envelope)
        if len(contents.items) > FRAME_EVENTS:
            raise PeerFault("a parcel holds too many events")
        if contents.records:
            self._learn(list(contents.records))
        # A carrier says only how long it held the parcel, so its clock need not be right.
        token = self._roster.view(now).members[peer.member.device].token
        late = token.expired(now - envelope.held - TRANSIT)
        for item in contents.items:
            item.late = late
        return contents

    def take_card(self, link: LinkState, header: Header, contents: Contents, held: int, now: float) -> None:
        peer = self.peers.get(DeviceId(header.sender))
        if peer and contents.HasField("note"):
            self._cards.take(
                peer, header.card, contents.note, None if header.sender == link.peer else held, now
            )

    def take_beats(self, link: LinkState, traffic: Traffic, now: float) -> None:
        """Those that the link's other end made for this device, and what it says of this device's."""
        for beat in traffic.beats:
            if beats.device_of(beat) == self._device and not self._take_beat(link.peer, beat, now):
                link.unheld.add(self._device)
        for device in set(traffic.unheld).intersection(link.recipients):
            self.peers[DeviceId(device)].card = None

    def take_carried_beats(self, link: LinkState, traffic: Traffic, now: float) -> None:
        for beat in traffic.carried_beats:
            if not self._take_beat(writer := beats.device_of(beat), beat, now):
                link.unread.add(writer)

    def _take_beat(self, writer: DeviceId, beat: Beat, now: float) -> bool:
        peer = self.peers.get(writer)
        return peer is None or self._cards.take_beat(peer, beat, now)

    def take_own_card(self, proof: Envelope) -> None:
        """A carrier returns the card that it keeps in place of ours."""
        header = self._sealer.own(proof)
        if peer := self.peers.get(DeviceId(header.recipient)):
            self._cards.outrun(peer, header.card.version, header.card.boot)

    def take_parcels(self, link: LinkState, parcels: Sequence[Opened], more: bool) -> None:
        """Applies the parcels in one transaction, or if that fails, those of each lane in one."""
        lanes: dict[tuple[int, str], list[Opened]] = {}
        room = FRAME_EVENTS
        for header, contents in parcels:
            if (room := room - len(contents.items)) < 0:
                break
            lanes.setdefault((header.parcel.lane, header.sender), []).append((header, contents))
        steps = []
        for (lane, sender), run in sorted(lanes.items()):
            if peer := self.peers.get(DeviceId(sender)):
                peer.card = None
                link.receipts_owed.add(peer.member.device)
                with contained():
                    if step := _step(peer, lane, run, more):
                        steps.append(step)
        if len(steps) > 1:
            with suppress(NotStored, PeerFault):
                self._apply(steps, self._journal.together())
                return
        for step in steps:
            with contained():
                try:
                    self._apply([step], nullcontext())
                except NotStored as error:
                    step.peer.refusals[step.cursor.lane] = str(error)
                    raise

    def take_holdings(self, link: LinkState, traffic: Traffic, now: float) -> None:
        holdings = list(traffic.holdings)
        if traffic.inventory:
            listed = {(holding.recipient, holding.lane) for holding in holdings}
            holdings += [
                Holding(recipient=device, lane=lane, complete=True)
                for device in self.peers
                for lane in LANES
                if (device, lane) not in listed
            ]
        for holding in holdings:
            device = DeviceId(holding.recipient)
            if device in self.peers and device != link.peer and holding.lane in LANES:
                with contained():
                    flow = link.flows[device, holding.lane]
                    self._outbound.take_holding(self.peers[device], link.peer, flow, holding, now)

    def _apply(self, steps: Sequence[_Step], transaction: AbstractContextManager[None]) -> None:
        with transaction:
            for peer, items, cursor, behind in steps:
                self._journal.apply(peer.member, items, cursor, behind)
        for peer, _, cursor, _ in steps:
            peer.cursors[cursor.lane] = cursor
            peer.refusals.pop(cursor.lane, None)

    def _new_peer(self, member: Member) -> Peer:
        stored: Mapping[int, Cursor] = {
            cursor.lane: cursor for cursor in self._journal.cursors(member.device)
        }
        record = self._saved.pop(member.device, None) or PeerRecord(lanes=[LaneRecord() for _ in LANES])
        ours = [stored.get(lane) or Cursor(lane=lane) for lane in LANES]
        return Peer(member, record, ours, its_records=digest_of(record.record_ids))
