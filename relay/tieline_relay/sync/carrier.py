"""Carrying other devices' parcels and cards. All that lasts is in the spool, which siblings may share."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tieline_proto.lanes_pb2 import Beat, Contact, Envelope, Header, Holding, Span, Traffic
from tieline_relay.keys import DeviceId, MeshId
from tieline_relay.membership import Membership, Standing
from tieline_relay.spool.base import Pair, PutResult, Spool, SpoolChange
from tieline_relay.sync import limits
from tieline_relay.sync.cursors import standing
from tieline_relay.sync.envelope import as_proof
from tieline_relay.sync.faults import contained
from tieline_relay.sync.journal import NotStored
from tieline_relay.sync.link import LaneHandover, LaneOf, OpenFrame


@dataclass
class _Caller:
    """A linked device, as both the sender and the recipient of what is carried."""

    noted: bool = False  # the spool says that it is linked
    doubted: bool = False
    # What it has yet to be told
    inventory_at: float | None = None
    contacts_told: dict[DeviceId, bool] | None = None
    contacts_due: bool = True
    kept: dict[LaneOf, Holding] = field(default_factory=dict)
    relist: dict[LaneOf, bool] = field(default_factory=dict)  # and whether its sender should stop
    needless: dict[LaneOf, tuple[int, int]] = field(default_factory=dict)  # the furthest epoch and position
    failed: dict[LaneOf, bool] = field(
        default_factory=dict
    )  # not stored, and whether that is still to be said
    report_due: bool = False
    proofs: dict[DeviceId, Envelope] = field(default_factory=dict)
    # What it is being handed
    cards_due: bool = True
    beats_due: bool = True
    lanes_due: set[int] = field(default_factory=lambda: set(limits.LANES))
    cards_handed: dict[DeviceId, int] = field(default_factory=dict)
    handovers: dict[LaneOf, LaneHandover] = field(default_factory=lambda: defaultdict(LaneHandover))


class Carrier:
    def __init__(self, mesh: MeshId, spool: Spool) -> None:
        self._mesh = mesh
        self._spool = spool
        self._process = secrets.token_hex()
        self._callers: dict[DeviceId, _Caller] = {}
        self._swept_at = 0.0

    def link_up(self, device: DeviceId) -> None:
        self._callers[device] = _Caller()

    def expect(self, device: DeviceId, now: float) -> None:
        if device not in self._spool.contacts(self._mesh, now):
            self._spool.note_linked(self._mesh, device, self._process, 0)
            self._contacts_changed()

    def link_doubted(self, device: DeviceId, doubted: bool) -> None:
        caller = self._callers[device]
        caller.doubted, caller.noted = doubted, False
        if doubted:
            self._spool.note_unlinked(self._mesh, device, self._process)
            self._contacts_changed()

    def link_busy(self, device: DeviceId, now: float) -> None:
        for handover in self._callers[device].handovers.values():
            handover.window.excuse(now)

    def link_down(self, device: DeviceId) -> None:
        if self._callers.pop(device, None):
            self._spool.note_unlinked(self._mesh, device, self._process)
            self._contacts_changed()

    def follow(self, view: Membership) -> None:
        """Drops what a revoked device sent, and what waits for a device that is gone for good."""
        for device in self._spool.devices(self._mesh):
            member = view.members.get(device)
            if member and member.standing in (Standing.REVOKED, Standing.LEFT):
                self._spool.drop(self._mesh, device, sent_too=member.standing is Standing.REVOKED)

    def spool_changed(self, change: SpoolChange) -> None:
        """Acts on a write to the spool, this process's or a sibling's."""
        if not change.recipient:
            self._contacts_changed()
        elif (recipient := self._callers.get(DeviceId(change.recipient))) and not change.upto:
            recipient.cards_due = True
        elif recipient:
            recipient.lanes_due.add(change.lane)
            handover = recipient.handovers[DeviceId(change.sender), change.lane]
            if change.upto <= handover.upto:
                handover.restart()

    def tick(self, now: float) -> None:
        for caller in self._callers.values():
            caller.report_due = True
            if caller.inventory_at is not None and abs(now - caller.inventory_at) >= limits.HEARTBEAT:
                caller.inventory_at, caller.contacts_told, caller.noted = None, None, False
                caller.cards_due = caller.beats_due = caller.contacts_due = True
                caller.lanes_due.update(limits.LANES)
            for (_, lane), handover in caller.handovers.items():
                if handover.window.gives_up(now):
                    handover.restart()
                    caller.lanes_due.add(lane)
        if abs(now - self._swept_at) >= limits.SWEEP_EVERY:
            self._swept_at = now
            self._spool.expire(self._mesh, now - limits.SPOOL_TIME)

    # Taking in. The link has proved who the sender is, and the recipient checks the signature.

    def keep_card(self, header: Header, envelope: Envelope, now: float) -> None:
        pair = self._pair(header)
        caller = self._callers[pair.sender]
        for cursor in header.card.cursors[: len(limits.LANES)]:
            handover = caller.handovers.get((pair.recipient, cursor.lane))
            if handover and cursor.epoch >= handover.epoch and not handover.window.empty:
                handover.window.confirm(standing(cursor).position, now)
                caller.lanes_due.add(cursor.lane)
        if rival := self._spool.put_card(pair, header.card, envelope, now):
            caller.proofs[pair.recipient] = as_proof(rival)
        else:
            self.spool_changed(SpoolChange(*pair))

    def keep_beats(self, sender: DeviceId, beats: Mapping[DeviceId, Beat], now: float) -> list[DeviceId]:
        """They go on with each recipient's next inventory. Gives the recipients whose cards are not here."""
        return self._spool.put_beats(self._mesh, sender, beats, now)

    def hand_again(self, recipient: DeviceId, senders: Iterable[DeviceId]) -> None:
        caller = self._callers[recipient]
        for sender in senders:
            caller.cards_due |= caller.cards_handed.pop(sender, None) is not None

    def keep_parcel(self, header: Header, envelope: Envelope, now: float) -> None:
        pair, parcel = self._pair(header), header.parcel
        caller = self._callers[pair.sender]
        lane = pair.recipient, parcel.lane
        caller.failed[lane] = True  # unless the next line returns
        outcome = self._spool.put_parcel(pair, parcel, envelope, now)
        del caller.failed[lane]
        if outcome is PutResult.KEPT:
            holding = caller.kept.get(lane)
            if holding is None or holding.epoch != parcel.epoch:
                holding = caller.kept[lane] = Holding(
                    recipient=pair.recipient, lane=parcel.lane, epoch=parcel.epoch
                )
            if holding.spans and holding.spans[-1].upto == parcel.after:
                holding.spans[-1].upto.CopyFrom(parcel.upto)
            elif len(holding.spans) < limits.MAX_SPANS:
                holding.spans.append(Span(after=parcel.after.position, upto=parcel.upto))
        elif outcome is PutResult.PUSHED_OUT:
            caller.relist |= {(pair.recipient, n): True for n in limits.LANES if n >= parcel.lane}
        elif outcome is PutResult.NEEDLESS:
            # A sender that repeats it has seen a rival card, from across a restore. It would wait for ever.
            end, furthest = (parcel.epoch, parcel.upto.position), caller.needless.get(lane, (0, 0))
            caller.relist[lane], caller.needless[lane] = end <= furthest, max(end, furthest)
        else:
            caller.relist[lane] = True
        # A linked recipient's card is about to say more than a report could, and needs no flush.
        linked = pair.recipient in self._callers or (caller.contacts_told or {}).get(pair.recipient)
        caller.report_due |= not linked or outcome is not PutResult.KEPT
        if outcome in (PutResult.KEPT, PutResult.PUSHED_OUT):
            self.spool_changed(SpoolChange(*pair, parcel.lane, parcel.upto.position))

    def turn_away(self, header: Header) -> None:
        """Answers as a full spool does, so that a sender who thinks the recipient a member stops waiting."""
        pair = self._pair(header)
        caller = self._callers[pair.sender]
        caller.relist[pair.recipient, header.parcel.lane] = caller.report_due = True

    # Giving out

    def add_report(self, device: DeviceId, frame: OpenFrame, asked: bool, now: float) -> None:
        """Tells a sender what is held and whom it can reach. Only what is on disk is said to be held."""
        caller, traffic = self._callers[device], frame.traffic
        if not caller.noted and not caller.doubted:
            with contained():
                self._spool.note_linked(self._mesh, device, self._process, now + limits.IN_CONTACT)
                caller.noted = True
                self._contacts_changed()
        with contained():
            self._add_holdings(device, traffic, asked, now)
        for (recipient, lane), untold in caller.failed.items():
            if untold:
                traffic.holdings.add(recipient=recipient, lane=lane, failed=True)
                caller.failed[recipient, lane] = False
        if caller.contacts_due:
            contacts = self._spool.contacts(self._mesh, now)
            if contacts != caller.contacts_told:
                traffic.contacts.SetInParent()
                traffic.contacts.contacts.extend(Contact(device=d, linked=on) for d, on in contacts.items())
            caller.contacts_told, caller.contacts_due = contacts, False

    def _add_holdings(self, device: DeviceId, traffic: Traffic, asked: bool, now: float) -> None:
        caller = self._callers[device]
        if caller.inventory_at is None:
            caller.relist = dict.fromkeys(self._spool.lanes_from(self._mesh, device), False) | caller.relist
        due = caller.report_due or asked or caller.inventory_at is None
        if due and (caller.kept or caller.relist):
            holdings = [holding for lane, holding in caller.kept.items() if lane not in caller.relist]
            for (recipient, lane), full in caller.relist.items():
                holdings.append(self._spool.holding(Pair(self._mesh, device, recipient), lane))
                holdings[-1].full = full
            try:
                self._spool.flush()
            except NotStored:
                caller.failed = dict.fromkeys(caller.kept, True) | caller.failed
                raise
            traffic.holdings.extend(holdings)
            caller.kept, caller.relist = {}, {}
        caller.report_due = False
        if caller.inventory_at is None:
            traffic.inventory, caller.inventory_at = True, now

    def add_cards(self, device: DeviceId, frame: OpenFrame, now: float) -> None:
        caller = self._callers[device]
        frame.traffic.cards.extend(caller.proofs.values())
        caller.proofs.clear()
        if not caller.cards_due:
            return
        for sender, version in self._spool.cards_for(self._mesh, device).items():
            if caller.cards_handed.get(sender) == version:
                continue
            if frame.room <= 0:
                frame.unfinished = True
                return
            if card := self._spool.card(Pair(self._mesh, sender, device), now):
                frame.traffic.cards.append(card)
                frame.room -= card.ByteSize()
                caller.cards_handed[sender] = version
        if caller.beats_due:
            frame.traffic.carried_beats.extend(self._spool.beats_for(self._mesh, device, now))
        caller.cards_due = caller.beats_due = False

    def add_parcels(self, device: DeviceId, lane: int, frame: OpenFrame, now: float) -> None:
        caller = self._callers[device]
        if lane not in caller.lanes_due:
            return
        left = False
        for sender, epoch, last in self._spool.lanes_for(self._mesh, device, lane):
            handover = caller.handovers[sender, lane]
            if handover.epoch != epoch:
                handover.epoch = epoch
                handover.restart()
            room = min(frame.room, handover.window.room)
            if room > 0 and handover.upto < last:
                pair = Pair(self._mesh, sender, device)
                for upto, envelope in self._spool.parcels(pair, lane, handover.upto, room, now):
                    frame.traffic.parcels.append(envelope)
                    frame.room -= envelope.ByteSize()
                    handover.upto = upto
                    handover.window.sent(upto, len(envelope.sealed), now)
                frame.traffic.more |= lane == limits.MAIL and handover.upto < last
            left |= handover.upto < last
            # Parcels behind a gap wait for their sender, who may be away, so the link settles without them.
            frame.unfinished |= handover.upto < last and not handover.window.stalled
        if not left:
            caller.lanes_due.remove(lane)

    def _contacts_changed(self) -> None:
        for caller in self._callers.values():
            caller.contacts_due = True

    def _pair(self, header: Header) -> Pair:
        return Pair(self._mesh, DeviceId(header.sender), DeviceId(header.recipient))
