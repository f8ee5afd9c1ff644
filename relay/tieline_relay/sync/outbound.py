"""The sender's side of a lane: cutting parcels, reading cursors and holdings, and starting epochs."""

from collections.abc import Sequence

from tieline_proto.lanes_pb2 import Contents, Cursor, Header, Holding, LaneRecord, Mark, Parcel
from tieline_proto.mesh_pb2 import Record
from tieline_relay.keys import DeviceId
from tieline_relay.sync.cursors import START, standing, tag
from tieline_relay.sync.envelope import Sealer, sound_marks
from tieline_relay.sync.journal import LaneJournal
from tieline_relay.sync.limits import LANES, MAX_SPANS, PARCEL_BYTES
from tieline_relay.sync.link import LaneFlow, OpenFrame
from tieline_relay.sync.peer import Peer, rising


class Outbound:
    def __init__(self, journal: LaneJournal, sealer: Sealer) -> None:
        self._journal = journal
        self._sealer = sealer

    def set_scope(self, peer: Peer, scope: bytes, now: float) -> None:
        """Under another scope the lanes hold other events, so they start again."""
        if peer.record.scope == scope:
            return
        peer.record.scope = scope
        for lane in LANES:
            self._new_epoch(peer, lane, 0, now)
            record = peer.lanes[lane]
            record.cursor.Clear()
            record.confirmed = record.barren_after = record.barren_upto = 0

    def start_over(self, peer: Peer, now: float) -> None:
        """From the peer's cursor. A carrier drops what it holds of a lower epoch.

        New marks get other tags, or a backup that has the lost events would take them as receipts for those.
        """
        if self.backlog(peer):
            peer.record.thinned = rising(peer.record.thinned, now)
        for lane in LANES:
            self._new_epoch(peer, lane, 0, now)

    def backlog(self, peer: Peer) -> int:
        return sum(
            self._journal.count(peer.member, lane, _past_barren(record, record.confirmed))
            for lane, record in enumerate(peer.lanes)
        )

    def waiting(self, peer: Peer, lane: int, flow: LaneFlow, head: int, now: float) -> bool:
        """Whether the flow may have something to send."""
        self._follow(peer, lane, flow, now)
        return not flow.full and _past_barren(peer.lanes[lane], flow.sent.position) < head

    def cut(
        self,
        peer: Peer,
        lane: int,
        flow: LaneFlow,
        head: int,
        records: Sequence[Record],
        frame: OpenFrame,
        now: float,
    ) -> None:
        """Adds the flow's next parcel to the frame, if the lane has one."""
        record = peer.lanes[lane]
        batch = self._journal.read(peer.member, lane, _past_barren(record, flow.sent.position), PARCEL_BYTES)
        if not batch.more:
            record.barren_after = batch.events[-1].position if batch.events else flow.sent.position
            record.barren_upto = head
        if not batch.events:
            return
        contents = Contents(records=records)
        scope, refill = peer.tag_scope, record.refill
        for position, event_id, body, history, can_wait in batch.events:
            frame.hurried |= not can_wait
            item = contents.items.add(event=body, history=history)
            item.mark.position, item.mark.tag = position, tag(scope, event_id)
            if position <= refill:
                item.redelivered = True
                item.read_by.extend(self._journal.read_by(peer.member, event_id))
        upto = Mark(position=item.mark.position, tag=item.mark.tag)
        parcel = Parcel(
            lane=lane,
            epoch=record.epoch,
            after=flow.sent,
            upto=upto,
            head=head if batch.more else upto.position,
        )
        envelope = self._sealer.seal(peer.member.keys, Header(parcel=parcel), contents)
        frame.traffic.parcels.append(envelope)
        frame.room -= envelope.ByteSize()
        flow.sent = upto
        flow.window.sent(upto.position, len(envelope.sealed), now)

    def resend_if_overdue(self, peer: Peer, lane: int, flow: LaneFlow, now: float) -> None:
        self._follow(peer, lane, flow, now)
        if flow.window.gives_up(now):
            flow.restart(self._reach(peer, lane, flow))

    def take_cursor(self, peer: Peer, cursor: Cursor, now: float) -> None:
        """The peer's newest word on where it stands. Nothing else ends the duty to send."""
        record = peer.lanes[cursor.lane]
        safe = next((mark for mark in reversed(cursor.trail) if self._knows(peer, cursor.lane, mark)), START)
        steady = cursor.epoch == record.epoch and safe == standing(cursor)
        onward = steady and safe.position >= record.cursor.position
        not_yet_told = cursor.epoch < record.epoch and safe == record.cursor
        if not (onward or not_yet_told):
            self._new_epoch(peer, cursor.lane, cursor.epoch, now)
        record.cursor.CopyFrom(safe)
        record.refill = max(record.refill, safe.position)
        record.confirmed = min(record.confirmed, safe.position) if peer.cloned(now) else safe.position
        peer.unsaved = True

    def cursors_stand(self, peer: Peer, now: float) -> None:
        """The peer repeats its last word, which is a receipt once it is no longer taken for a twin's."""
        if not peer.cloned(now):
            for record in peer.lanes:
                record.confirmed = record.cursor.position

    def outrun(self, peer: Peer, lane: int, epoch: int, now: float) -> None:
        """Jumps past an epoch that this node once used and has forgotten."""
        if epoch > peer.lanes[lane].epoch:
            self._new_epoch(peer, lane, epoch, now)

    def take_holding(
        self, peer: Peer, carrier: DeviceId, flow: LaneFlow, holding: Holding, now: float
    ) -> None:
        lane, record = holding.lane, peer.lanes[holding.lane]
        if holding.failed:
            flow.failed = True
            return
        if holding.epoch > record.epoch:
            header = self._sealer.own(holding.proof)
            if header.recipient == peer.member.device:
                self.outrun(peer, lane, header.parcel.epoch, now)
        spans = [
            (span.after, Mark(position=span.upto.position, tag=span.upto.tag))
            for span in holding.spans[:MAX_SPANS]
            if holding.epoch == record.epoch and span.upto.position > record.cursor.position
        ]
        if not all(sound_marks([upto]) and self._knows(peer, lane, upto) for _, upto in spans):
            self._new_epoch(peer, lane, 0, now)
            spans = []
        self._follow(peer, lane, flow, now)
        flow.held = _joined(spans if holding.complete else flow.held + spans)
        reach = self._reach(peer, lane, flow)
        flow.window.confirm(reach.position, now)
        flow.failed &= holding.complete and not holding.full
        if holding.complete:
            turned_away = flow.full or reach.position < flow.sent.position
            flow.full = turned_away and holding.full and holding.epoch in (0, record.epoch)
        if flow.full or flow.window.empty or reach.position > flow.sent.position:
            flow.restart(reach)
        if record.carried.get(carrier, 0) != reach.position:
            record.carried[carrier] = reach.position
            peer.unsaved = True

    def _follow(self, peer: Peer, lane: int, flow: LaneFlow, now: float) -> None:
        """Brings a flow up to date with the lane's epoch and cursor."""
        record = peer.lanes[lane]
        position = record.cursor.position
        if flow.epoch != record.epoch:
            flow.epoch, flow.held, flow.full = record.epoch, [], False
            flow.restart(record.cursor)
        elif position != flow.followed:
            flow.window.confirm(position, now)
            flow.full = flow.failed = False
            if flow.sent.position < position:
                flow.restart(self._reach(peer, lane, flow))
        flow.followed = position

    def _reach(self, peer: Peer, lane: int, flow: LaneFlow) -> Mark:
        """How far the recipient gets with what it has and what this carrier holds."""
        reach = peer.lanes[lane].cursor
        for after, upto in flow.held:
            if after <= reach.position < upto.position:
                reach = upto
        return reach

    def _knows(self, peer: Peer, lane: int, mark: Mark) -> bool:
        if mark == peer.lanes[lane].cursor:
            return True
        event_id = self._journal.event_id(mark.position)
        return event_id is not None and tag(peer.tag_scope, event_id) == mark.tag

    def _new_epoch(self, peer: Peer, lane: int, seen: int, now: float) -> None:
        record = peer.lanes[lane]
        record.epoch = rising(max(record.epoch, seen), now)
        record.carried.clear()
        peer.unsaved = True


def _past_barren(record: LaneRecord, position: int) -> int:
    return record.barren_upto if record.barren_after <= position <= record.barren_upto else position


def _joined(spans: list[tuple[int, Mark]]) -> list[tuple[int, Mark]]:
    joined: list[tuple[int, Mark]] = []
    for after, upto in sorted(spans, key=lambda span: span[0]):
        if not joined or after > joined[-1][1].position:
            joined.append((after, upto))
        elif upto.position > joined[-1][1].position:
            joined[-1] = joined[-1][0], upto
    return joined[-MAX_SPANS:]
