"""One device's part in one mesh's traffic: frames and the time go in, and frames come out.

Nothing here waits or calls back. After any call, any roster change and any committed event, the driver
asks each link for `next_traffic` until it gives None. No call may be made inside a store's transaction.
Memory changes only after the write that it reflects, so a failed write leaves both as they were.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tieline_proto.lanes_pb2 import Envelope, Header, Traffic
from tieline_proto.mesh_pb2 import Record
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId, DeviceKeys
from tieline_relay.membership import Membership
from tieline_relay.records import Role
from tieline_relay.roster import Roster
from tieline_relay.spool.base import Spool, SpoolChange
from tieline_relay.sync import beats, routes
from tieline_relay.sync.carrier import Carrier
from tieline_relay.sync.envelope import read_header
from tieline_relay.sync.faults import contained
from tieline_relay.sync.hitches import Hitch, Trouble, at_carrier, at_the_door, on_the_way
from tieline_relay.sync.journal import LaneJournal
from tieline_relay.sync.limits import IN_CONTACT, LANES, LINGER_BYTES, MAIL, RECEIPT_BYTES
from tieline_relay.sync.link import LinkState, OpenFrame
from tieline_relay.sync.station import Opened, Station

Progress = Literal["unsent", "carried", "confirmed"]


@dataclass(frozen=True)
class PeerState:
    heard_at: float | None = None
    linked: bool = False
    path: bool = False  # it is linked, or a linked carrier takes its parcels
    in_contact: bool = False  # what is sent now should reach it at once
    cloned: bool = False
    refusal: str = ""  # why it says that it cannot take our parcels: its own words
    hitch: Hitch | None = None  # what keeps our mail from it, or from those that it carries for
    ways: tuple[DeviceId, ...] = ()  # the other ends of the links that its parcels take


class Exchange:
    """With a journal it is a node's. Without one it only carries."""

    def __init__(
        self,
        keys: DeviceKeys,
        roster: Roster,
        spool: Spool,
        journal: LaneJournal | None = None,
        *,
        learn: Callable[[list[Record]], None],
    ) -> None:
        self.device = keys.device
        self.roster = roster
        self.unlinkable: dict[DeviceId, Trouble] = {}  # why the last try at a link failed, until one opens
        self._carrier = Carrier(roster.mesh, spool)
        self._station = Station(keys, roster, journal, learn) if journal else None
        self._links: dict[DeviceId, LinkState] = {}
        self._heard: dict[DeviceId, float] = {}
        self._followed: Membership | None = None
        self._swept: Membership | None = None

    def link_up(self, peer: DeviceId, now: float) -> None:
        self._links[peer] = LinkState(peer)
        self.unlinkable.pop(peer, None)
        self._carrier.link_up(peer)
        self._follow(now)
        self._hear(peer, now)
        if self._station and peer in self._station.peers:
            self._station.peers[peer].card = None
        self._reroute(now)

    def link_doubted(self, peer: DeviceId, doubted: bool, now: float) -> None:
        """The link has fallen silent, or is heard again."""
        self._links[peer].doubted = doubted
        with contained():
            self._carrier.link_doubted(peer, doubted)
        self._reroute(now)

    def link_busy(self, peer: DeviceId, now: float) -> None:
        """A large frame is still crossing the link, so what waits behind it is not lost."""
        for flow in self._links[peer].flows.values():
            flow.window.excuse(now)
        self._carrier.link_busy(peer, now)

    def link_down(self, peer: DeviceId, now: float) -> None:
        self._links.pop(peer, None)
        with contained():
            self._carrier.link_down(peer)
        self._reroute(now)

    def receive(self, peer: DeviceId, traffic: Traffic, now: float) -> bool:
        """Says whether all that the frame calls for may linger, as a receipt for a little mail may."""
        link = self._usable(peer, now)
        if link is None:
            return False
        self._hear(peer, now)
        cards = list(self._sort(link, traffic.cards, now))
        parcels = [opened for opened, _ in self._sort(link, traffic.parcels, now)]
        # The records in those envelopes may have revoked a sender, or the peer itself.
        if self._usable(peer, now) is not link:
            return False
        link.settling.hear(traffic)
        self._carry_beats(link, traffic, now)
        if self._station is None:
            return traffic.unhurried and not any(each.settling.wanted for each in self._links.values())
        for (header, contents), held in cards:
            with contained():
                self._station.take_card(link, header, contents, held, now)
        self._station.take_parcels(link, parcels, traffic.more)
        self._station.take_beats(link, traffic, now)
        if self._carries(peer, now):
            self._station.take_carried_beats(link, traffic, now)
            self._station.take_holdings(link, traffic, now)
            if traffic.HasField("contacts"):
                link.contacts = {DeviceId(c.device): c.linked for c in traffic.contacts.contacts}
                self._reroute(now)
        carried = len(cards) + len(parcels) < len(traffic.cards) + len(traffic.parcels)
        awaited = traffic.probe or any(
            each.unfinished or each.settling.wanted for each in self._links.values()
        )
        link.awaited |= traffic.ByteSize() > LINGER_BYTES
        return not (carried or awaited or link.awaited or traffic.HasField("contacts"))

    def next_traffic(self, peer: DeviceId, now: float, *, files: bool = True) -> Traffic | None:
        """The next frame for the link. Once returned it counts as sent.

        Without `files`, it is one that may overtake a frame of them.
        """
        link = self._usable(peer, now)
        if link is None:
            return None
        frame = OpenFrame()
        frame.unfinished = not files
        carrying = self._carries(self.device, now) and self._has_lanes(peer, now)
        if self._station:
            with contained():
                self._station.add_cards(link, frame, now)
        if carrying:
            with contained():
                self._carrier.add_cards(peer, frame, now)
            with contained():
                self._carrier.add_report(peer, frame, bool(link.settling.owed), now)
        for lane in LANES if files else (MAIL,):
            if self._station:
                with contained():
                    self._station.add_parcels(link, lane, frame, now)
            if carrying:
                with contained():
                    self._carrier.add_parcels(peer, lane, frame, now)
        link.add_lacks(frame)
        link.settling.close(frame)
        if self._station and (frame.traffic.cards or frame.traffic.parcels):
            settling = frame.traffic.probe or frame.traffic.settled
            frame.traffic.unhurried = not (frame.hurried or frame.unfinished or link.awaited or settling)
        link.unfinished, link.awaited = frame.unfinished, False
        return frame.traffic if frame.traffic.ListFields() else None

    def tick(self, now: float) -> None:
        """Resends, heartbeats, expiry and lazy saves. Call it every few seconds, and before stopping."""
        self._follow(now)
        with contained():
            self._carrier.tick(now)
        if self._station:
            with contained():
                self._station.tick(self._links.values(), now)

    def presence_changed(self) -> None:
        if self._station:
            self._station.presence_changed()

    def lanes_thinned(self, now: float) -> None:
        """Unconfirmed events are leaving the journal, so parcels on their way may no longer join up."""
        if self._station:
            self._station.start_over(now)

    def expect(self, newcomer: DeviceId, now: float) -> None:
        """A device that asked here to join will be back for the answer, so its mail may wait here too."""
        with contained():
            self._carrier.expect(newcomer, now)

    def spool_changed(self, change: SpoolChange) -> None:
        """Another process wrote to the spool."""
        self._carrier.spool_changed(change)

    def settle(self, peer: DeviceId) -> None:
        """Starts the round trip that `idle` waits for. A new link starts one by itself."""
        if link := self._links.get(peer):
            link.settling.start()

    def idle(self, peer: DeviceId) -> bool:
        """Whether, since `settle`, there was a moment with nothing left to move either way."""
        return peer in self._links and not self._links[peer].settling.wanted

    def peer(self, device: DeviceId, now: float) -> PeerState:
        """It writes nothing, so it may be asked inside a transaction. So may `progress` and `backlog`."""
        linked = device in self._links and not self._links[device].doubted
        peer = self._station.peers.get(device) if self._station else None
        if peer is None:
            hitch = at_carrier(self._links[device], self._links[device].recipients) if linked else None
            if device in self.unlinkable:
                hitch = Hitch(device, self.unlinkable[device])
            return PeerState(self._heard.get(device), linked, linked, linked, hitch=hitch)
        ways = [link for link in self._links.values() if device in link.recipients]
        fresh = now - peer.record.heard_at < IN_CONTACT
        return PeerState(
            heard_at=min(peer.record.heard_at, now) or None,
            linked=linked,
            path=bool(ways),
            ways=tuple(end for end, link in self._links.items() if device in link.recipients),
            in_contact=linked or (fresh and any(link.contacts.get(device) for link in ways)),
            cloned=peer.cloned(now),
            refusal=next(iter(peer.its_refusals.values()), ""),
            hitch=on_the_way(peer, ways)
            if ways
            else at_the_door(peer, self.unlinkable, self.roster.view(now)),
        )

    def confirmed(self, device: DeviceId, lane: int) -> int:
        """The position up to which the device is known to have its lane."""
        return self._station.confirmed(device, lane) if self._station else 0

    def progress(self, device: DeviceId, lane: int, position: int) -> Progress:
        if position <= self.confirmed(device, lane):
            return "confirmed"
        peer = self._station.peers.get(device) if self._station else None
        if peer and self._followed and position > peer.lanes[lane].cursor.position:
            for carrier, reach in peer.lanes[lane].carried.items():
                held = position <= reach and self.unlinkable.get(DeviceId(carrier)) is not Trouble.WIPED
                if held and self._followed.current(DeviceId(carrier)):
                    return "carried"
        return "unsent"

    def backlog(self, device: DeviceId) -> int:
        """How many events the device has yet to confirm."""
        if self._station and device in self._station.peers:
            return self._station.backlog(self._station.peers[device])
        return 0

    def _sort(
        self, link: LinkState, envelopes: Sequence[Envelope], now: float
    ) -> Iterator[tuple[Opened, int]]:
        """Spools the envelopes that are for others, and yields those for this node, opened."""
        for envelope in envelopes:
            if self._usable(link.peer, now) is not link:
                return
            with contained():
                header = read_header(envelope, self.roster.mesh)
                if header.recipient != self.device:
                    self._carry(link, header, envelope, now)
                elif header.sender != link.peer and not self._carries(link.peer, now):
                    raise PeerFault("a guest passed on another device's envelope")
                elif self._station and (contents := self._station.open(header, envelope, now)):
                    yield (header, contents), envelope.held

    def _carry(self, link: LinkState, header: Header, envelope: Envelope, now: float) -> None:
        if header.sender == self.device and self._station:
            self._station.take_own_card(envelope)
            return
        recipient = DeviceId(header.recipient)
        ends = self._has_lanes(link.peer, now) and self._has_lanes(recipient, now) and recipient != link.peer
        if header.sender != link.peer or not ends or not self._carries(self.device, now):
            raise PeerFault("an envelope is not this device's to carry")
        standing = self.roster.view(now).current(recipient)
        if header.HasField("card"):
            if standing or envelope.ByteSize() <= RECEIPT_BYTES:
                self._carrier.keep_card(header, envelope, now)
        elif standing:
            self._carrier.keep_parcel(header, envelope, now)
        else:
            self._carrier.turn_away(header)

    def _carry_beats(self, link: LinkState, traffic: Traffic, now: float) -> None:
        if (traffic.beats or traffic.unread) and self._carries(self.device, now):
            self._carrier.hand_again(link.peer, map(DeviceId, traffic.unread))
            view = self.roster.view(now)
            named = ((beats.device_of(beat), beat) for beat in traffic.beats)
            if carried := {to: beat for to, beat in named if to != self.device and view.current(to)}:
                with contained():
                    link.unheld.update(self._carrier.keep_beats(link.peer, carried, now))

    def _carries(self, device: DeviceId, now: float) -> bool:
        member = self.roster.view(now).current(device)
        return member is not None and routes.carries(member)

    def _has_lanes(self, device: DeviceId, now: float) -> bool:
        member = self.roster.view(now).members.get(device)
        return member is not None and member.role is not Role.RELAY

    def _usable(self, peer: DeviceId, now: float) -> LinkState | None:
        """The link, if both of its ends are members and the lanes agree with the roster."""
        view = self._follow(now)
        return self._links.get(peer) if view and view.current(peer) and view.current(self.device) else None

    def _follow(self, now: float) -> Membership | None:
        view = self.roster.view(now)
        if self._station:
            self._station.read_clock(now)
        if view is not self._swept:
            with contained():
                self._carrier.follow(view)
                self._swept = view
        if view is not self._followed:
            self._followed = None
            with contained():
                if self._station:
                    self._station.follow(view, now)
                self._followed = view
            self._reroute(now)
        return self._followed

    def _reroute(self, now: float) -> None:
        for link in self._links.values():
            link.recipients = []
        heard = {device: link for device, link in self._links.items() if not link.doubted}
        for device in self._station.peers if self._station else ():
            for link in routes.choose(device, heard, self.roster.view(now)):
                link.recipients.append(device)

    def _hear(self, peer: DeviceId, now: float) -> None:
        self._heard[peer] = now
        if self._station and peer in self._station.peers:
            self._station.peers[peer].heard(now, now)
