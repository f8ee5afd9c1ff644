"""One device's place in one mesh: its roster, its open links, and the exchange that they feed."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Frame
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits, retry
from tieline_relay.errors import MeshError, PeerFault, Unreachable
from tieline_relay.jobs.desk import SlipDesk
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId
from tieline_relay.log import note
from tieline_relay.membership import Membership
from tieline_relay.net import handshake
from tieline_relay.net.budget import WorkBudget
from tieline_relay.net.dial import Route, dial
from tieline_relay.net.link import Link
from tieline_relay.net.mesh_gate import MeshGate, check_parts
from tieline_relay.net.wire import TurnedAway, Wire, check_version
from tieline_relay.pairing.desk import Desk, Redeem, no_invites
from tieline_relay.records import Role, record_id
from tieline_relay.roster import Roster
from tieline_relay.spool.base import Spool
from tieline_relay.sync.exchange import Exchange
from tieline_relay.sync.hitches import Trouble
from tieline_relay.sync.journal import LaneJournal
from tieline_relay.sync.limits import GATHER, LINGER, MAX_GATHER
from tieline_relay.sync.link import split_off_files
from tieline_relay.tables import MeshTables


class Hub:
    def __init__(
        self,
        keys: DeviceKeys,
        mesh: MeshId,
        tables: MeshTables,
        spool: Spool,
        journal: LaneJournal | None = None,
        *,
        now: Callable[[], float] = time.time,
        redeem: Redeem = no_invites,
        on_membership: Callable[[Membership], None] = lambda view: None,
    ) -> None:
        self.keys = keys
        self.links: dict[DeviceId, Link] = {}
        self.budget = WorkBudget()  # of the whole mesh
        self.gate = MeshGate(self.budget, self.links)
        self.counts: Counter[str] = Counter()
        self._now = now
        self._on_membership = on_membership
        stored = tables.records(mesh)
        self.roster = Roster(mesh, stored)
        self.exchange = Exchange(keys, self.roster, spool, journal, learn=self._learn_in_frame)
        self.desk = Desk(keys.device, self.roster, tables, self.links, redeem)
        self.slips = SlipDesk(keys, self.roster, tables, self.links)
        self._tables = tables
        self._saved = set(map(record_id, stored))
        self._enforced = self.view()
        self._change = asyncio.Event()
        self._lingering: asyncio.TimerHandle | None = None
        self._only_carries = journal is None
        self._closed = False
        self._checks_left = limits.MAX_NEW_RECORDS

    def view(self) -> Membership:
        return self.roster.view(self._now())

    def publish(self, records: Sequence[Record]) -> None:
        """Adds records made here. They are on disk first, so if that fails nothing has happened."""
        self._tables.save_records(self.roster.mesh, records, [])
        self._saved.update(map(record_id, records))
        self.learn(records)

    def learn(self, records: Sequence[Record], *, strict: bool = False) -> None:
        """Adds records from elsewhere. A revocation bites even if the disk cannot take it yet."""
        if self._closed:
            return
        try:
            self.roster.merge(records, strict=strict)
        finally:
            if self.view() is not self._enforced:
                self._save()
                self._enforce()

    def announce(self, addresses: Sequence[str], certificate: bytes, software: str = "") -> None:
        """Publishes where this device listens and what it runs, unless the roster says so already."""
        now = self._now()
        old = self.view().members[self.keys.device].listener
        known = (list(old.addresses), old.certificate, old.software) if old else ([], certificate, "")
        if known != (list(addresses), certificate, software):
            version = max(round(now * 1000), old.version + 1 if old else 0)
            self.publish(
                [self.roster.signer(self.keys, now).listener(version, addresses, certificate, software)]
            )

    def wake(self) -> None:
        """Something may be ready to send."""
        if self._lingering:
            self._lingering.cancel()
            self._lingering = None
        for link in self.links.values():
            link.wake()
        self.changed()

    def linger(self) -> None:
        """Something is ready to send, and may wait a moment for more."""
        if self.links and not self._lingering:
            seconds = min(GATHER * len(self.links), MAX_GATHER) if self._only_carries else LINGER
            self._lingering = asyncio.get_running_loop().call_later(seconds, self.wake)
        self.changed()

    def changed(self) -> None:
        self._change.set()

    async def until(self, condition: Callable[[], bool]) -> None:
        """Waits for something about links, the roster or the exchange to hold."""
        while not condition():
            self._change.clear()
            await self._change.wait()

    async def within(self, seconds: float, condition: Callable[[], bool]) -> bool:
        """As `until`, and says whether the condition holds once the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.until(condition)
        return condition()

    async def check_links(self) -> None:
        """Returns once each link has answered a ping, or has stopped counting as a link."""
        asked = list(self.links.values())
        for link in asked:
            link.pulse.ask()

        def open_question(link: Link) -> bool:
            return bool(link.pulse.asked_at) and not link.pulse.doubted and not link.ended.is_set()

        async for waited in retry.tries(longest=0.01):
            if waited > 2 * limits.BEAT or not any(map(open_question, asked)):
                return

    def tick(self) -> None:
        self._save()
        self._enforce()
        for link in self.links.values():
            if link.wire.held or not link.wire.outflow.window.empty:
                self.exchange.link_busy(link.peer, self._now())
        self.exchange.tick(self._now())
        self.slips.refresh(self._now())
        self.wake()

    def drop_links(self, why: str) -> None:
        for link in list(self.links.values()):
            self._drop(link, Unreachable(why))

    def close(self) -> None:
        """From here on nothing touches the stores, not even a handshake that is under way."""
        if not self._closed:
            self._closed = True
            self.slips.close()
            self.drop_links("this end is stopping")
            self.exchange.tick(self._now())

    async def connect(self, peer: DeviceId, routes: Sequence[Route]) -> Link:
        """Dials, and returns when the link has ended. Raises if there never was one."""
        opening = handshake.hello(self.keys, self.roster, peer)
        try:
            async with dial(routes, Frame(hello=opening), "challenge", queues=True) as (wire, answer):
                check_version(answer.challenge.version)
                signed = handshake.transcript(opening, answer.challenge.nonce)
                async with asyncio.timeout(limits.DIAL_TIME):
                    await wire.write(handshake.prove(self.keys, self.roster, handshake.DIALLER, signed))
                    proof = (await wire.expect("proof")).proof
                self.learn(handshake.check(self.roster, peer, handshake.LISTENER, signed, proof))
                return await self._run(wire, peer, self.keys.device)
        except TurnedAway as refusal:
            self.learn(self.roster.sift(refusal.evidence))
            raise
        except TimeoutError as error:
            raise Unreachable("it fell silent before the link was open") from error

    async def accept(self, wire: Wire, peer: DeviceId, signed: bytes) -> None:
        """Serves a dialler that has proved its key, until the link ends."""
        await self._run(wire, peer, peer, handshake.prove(self.keys, self.roster, handshake.LISTENER, signed))

    def let_in(self, device: DeviceId, since: float) -> None:
        """Charges a caller for the check of its key, begun at `since`, and refuses it if it must wait."""
        self.gate.let_in(self.view().members.get(device), since)

    def cannot_link(self, peer: DeviceId, trouble: Trouble) -> None:
        """Notes why. The other end has proved nothing, so this changes only what is shown."""
        known = self.exchange.unlinkable
        if self.view().current(peer) and peer not in self.links and known.get(peer) is not trouble:
            known[peer] = trouble
            note(
                "cannot_link",
                logging.WARNING,
                mesh=self.roster.mesh,
                device=peer,
                reason=trouble.name.lower(),
            )

    async def _run(self, wire: Wire, peer: DeviceId, dialler: DeviceId, proof: Frame | None = None) -> Link:
        wire.budget = self.gate.budget_of(self.view().members.get(peer))
        with wire.among(self.gate.wires):
            with self.gate.handshake(peer):
                async with asyncio.timeout(limits.ROSTER_TIME):
                    if proof:
                        await wire.write(proof)
                    known = await handshake.merge_rosters(wire, self.roster, self._learn_frame)
            ends = filter(None, map(self.view().current, (peer, self.keys.device)))
            watched = all(end.role is not Role.RELAY for end in ends)
            return await self._serve(Link(wire, peer, dialler, known, self._doubt, watched=watched))

    async def _serve(self, link: Link) -> Link:
        peer, dialler = link.peer, link.dialler
        if self._closed:
            raise Unreachable("this end is stopping")
        if refusal := self._objection(peer):
            raise refusal
        if old := self.links.get(peer):
            # When both ends dial at once, both keep the link that the lower id dialled.
            if link.opened - old.opened < limits.CROSSED_DIALS and old.dialler < dialler:
                return link
            self._drop(old, Unreachable("a newer link replaced it"))
        try:
            self.links[peer] = link
            note("link_up", mesh=self.roster.mesh, device=peer, address=link.wire.where)
            self.exchange.link_up(peer, self._now())
            self.desk.link_up(link, self._now())
            self.slips.refresh(self._now())
            self.wake()
            await link.run(self._next_frame, self._take_frame)
        except MeshError as error:
            if isinstance(error, TurnedAway) and self.links.get(peer) is link:
                self.learn(self.roster.sift(error.evidence))
            self._drop(link, error)
        finally:
            self._drop(link, Unreachable("the connection was lost"))
            link.ended.set()
        return link

    def _doubt(self, link: Link) -> None:
        if self.links.get(link.peer) is link:
            self.exchange.link_doubted(link.peer, link.pulse.doubted, self._now())
            self.wake()

    def _learn_frame(self, records: Sequence[Record]) -> None:
        self._checks_left = limits.MAX_NEW_RECORDS
        self._learn_in_frame(records)

    def _learn_in_frame(self, records: Sequence[Record]) -> None:
        """A device passes on only records that it has checked, and only so many at a time."""
        for record in records:
            self._checks_left -= record_id(record) not in self.roster.records
            if self._checks_left < 0:
                raise PeerFault("it sent too many roster records at once")
        self.learn(records, strict=True)

    def _objection(self, peer: DeviceId) -> TurnedAway | None:
        view = self.view()
        if view.needs_upgrade:
            return TurnedAway(link_pb2.REASON_UPGRADE)
        if gone := [device for device in (peer, self.keys.device) if not view.current(device)]:
            return TurnedAway(link_pb2.REASON_NOT_A_MEMBER, self.roster.evidence(gone))
        return None

    def _drop(self, link: Link, why: MeshError, farewell: Frame | None = None) -> None:
        link.close(why, farewell)
        if self.links.get(link.peer) is link:
            del self.links[link.peer]
            note("link_down", mesh=self.roster.mesh, device=link.peer, reason=str(why))
            self.exchange.link_down(link.peer, self._now())
            self.wake()

    def _save(self) -> None:
        added = self.roster.missing_from(self._saved)
        superseded = list(self._saved - self.roster.records.keys())
        if added or superseded:
            try:
                self._tables.save_records(self.roster.mesh, added, superseded)
                self._saved = set(self.roster.records)
            except Exception as error:  # each store has its own errors, and the next tick tries again
                note("roster_not_saved", logging.ERROR, mesh=self.roster.mesh, reason=str(error))

    def _enforce(self) -> None:
        view = self.view()
        if view is self._enforced:
            return
        self._enforced = view
        for link in list(self.links.values()):
            if refusal := self._objection(link.peer):
                self._drop(link, refusal, refusal.frame())
        self._on_membership(view)
        self.wake()

    def _next_frame(self, link: Link) -> Frame | None:
        """Records go first, so a peer hears of a revocation before any parcel that followed it."""
        self._enforce()
        if self.links.get(link.peer) is not link:
            return None
        if link.shared is not self._enforced:
            if missing := self.roster.missing_from(link.known):
                frame = next(handshake.frames_of(missing))
                link.known.update(map(record_id, frame.records.records))
                return frame
            link.shared = self._enforced
            link.known.intersection_update(self.roster.records)
        outflow = link.wire.outflow
        traffic = self.exchange.next_traffic(link.peer, self._now(), files=not outflow.files)
        self.changed()
        if traffic is None:
            return None
        self.counts["parcels_out"] += len(traffic.parcels)
        self.counts["bytes_out"] += traffic.ByteSize()
        if traffic.ByteSize() > outflow.window.size and (files := split_off_files(traffic)):
            link.send_files(Frame(traffic=files))
        return Frame(traffic=traffic) if traffic.ListFields() else None

    def _take_frame(self, link: Link, frame: Frame) -> None:
        match frame.WhichOneof("kind"):
            case "traffic":
                check_parts(frame.traffic, len(self.view().members))
                self._checks_left = limits.MAX_NEW_RECORDS
                self.counts["parcels_in"] += len(frame.traffic.parcels)
                self.counts["bytes_in"] += frame.traffic.ByteSize()
                if self.exchange.receive(link.peer, frame.traffic, self._now()):
                    self.linger()
                else:
                    self.wake()
            case "records":
                self._learn_frame(frame.records.records)
                link.known.update(map(record_id, frame.records.records))
                link.known.intersection_update(self.roster.records)
            case "slip":
                self.slips.passed_on(link, frame.slip, self._now())
            case "slip_answer":
                self.slips.answered(link, frame.slip_answer, self._now())
            case "join":
                self.desk.passed_on(link, frame.join, self._now())
            case "answer" if newcomer := self.desk.answered(link.peer, frame.answer):
                self.exchange.expect(newcomer, self._now())
                self.wake()
