"""A relay process's hubs, one for each mesh, kept in step with a store that others change too.

A process that is cut off from its storage could miss a revocation, and could vouch for a parcel that a
crash has undone. So it closes its hubs, and later builds new ones from what the store then holds. Each new
link reads the spool afresh, and its sender refills whatever is missing.
"""

import logging
import re
import time

from tieline_proto.link_pb2 import REASON_BUSY, Newcomer
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.errors import PeerFault, Refused, Unreachable
from tieline_relay.keys import DeviceKeys, MeshId
from tieline_relay.log import logger, note
from tieline_relay.net.hub import Hub
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing.offers import Offer
from tieline_relay.pairing.welcome import Admission
from tieline_relay.records import Role
from tieline_relay.service.store import RelayStore
from tieline_relay.spool.base import Spool, SpoolChange
from tieline_relay.sync.journal import NotStored

_MESH_ID = re.compile("[0-9a-f]{1,64}")  # a stranger names the mesh, and the name goes to the store


class Relay:
    def __init__(self, keys: DeviceKeys, store: RelayStore, spool: Spool, software: str = "") -> None:
        self.hubs: dict[MeshId, Hub] = {}
        self.spool = spool
        self.ready = False
        self._keys = keys
        self._store = store
        self._software = software
        self._place: tuple[list[str], bytes] = [], b""
        self._closed: dict[MeshId, Hub] = {}  # each until its successor is built

    def open(self, addresses: list[str], certificate: bytes) -> None:
        """Starts serving, and tells every mesh where the relay listens."""
        self._place = addresses, certificate
        self.resume()

    def suspend(self, why: str) -> None:
        self.ready = False
        for mesh in list(self.hubs):
            self._close(mesh, why)

    def resume(self) -> None:
        """Raises NotStored if the storage has gone again, and Refused if it is another relay's."""
        if self._store.identity().keys.device != self._keys.device:
            raise Refused(
                "The database no longer holds this relay's identity. Restore it, or start the relay again"
                " and adopt its new code."
            )
        self._review()
        self.ready = True

    def hub_of(self, mesh: MeshId) -> Hub | None:
        """None only if the store says so, for a dialler takes that as final."""
        if not self.ready:
            raise TurnedAway(REASON_BUSY)
        if mesh not in self.hubs and _MESH_ID.fullmatch(mesh):
            try:
                self._read(mesh)
            except NotStored as error:
                raise TurnedAway(REASON_BUSY) from error
        return self.hubs.get(mesh)

    def mesh_changed(self, mesh: MeshId) -> None:
        """A mesh whose change cannot be read is not served until it can."""
        try:
            self._read(mesh)
        except NotStored as error:
            note("roster_not_read", logging.ERROR, mesh=mesh, reason=str(error))
            self._close(mesh, "the roster cannot be read")

    def spool_changed(self, change: SpoolChange) -> None:
        if hub := self.hubs.get(change.mesh):
            hub.exchange.spool_changed(change)
            if not change.recipient:
                hub.wake()
            elif link := hub.links.get(change.recipient):
                link.wake()

    def tick(self) -> None:
        """Raises NotStored, once the hubs have had their turn."""
        for hub in self.hubs.values():
            try:
                hub.tick()
            except Exception:  # one mesh's trouble is not the others'
                logger.exception("tick_failed")
        self._review()
        self._store.forget_joins(time.time() - limits.JOIN_HOLD)
        self._store.forget_offers(time.time() - limits.JOIN_HOLD)

    def now(self) -> float:
        return time.time()

    def offered(self, code: bytes) -> tuple[Offer, DeviceKeys, Newcomer] | None:
        if not self.ready:
            raise TurnedAway(REASON_BUSY)
        offer = self._store.offer(code)
        newcomer = Newcomer(keys=self._keys.public.to_proto(), host="relay", relay=True)
        return (offer, self._keys, newcomer) if offer else None

    def adopted(self, offer: Offer, admission: Admission) -> list[Record]:
        if admission.member.role is not Role.RELAY:
            raise PeerFault("a relay was given another role")
        mesh = admission.roster.mesh
        self._store.take_offer(offer, mesh, list(admission.roster.records.values()))
        note("adopted", mesh=mesh)
        self.mesh_changed(mesh)
        if mesh not in self.hubs:
            raise Unreachable("the store failed")
        return self.hubs[mesh].roster.evidence([self._keys.device])

    def _review(self) -> None:
        """Finds the meshes that were added, removed or given another quota without a word."""
        quotas = self._store.meshes()
        for mesh, quota in quotas.items():
            self.spool.limit(mesh, quota)
        for mesh in (quotas.keys() ^ self.hubs.keys()) | self._closed.keys():
            self.mesh_changed(mesh)
        for hub in self.hubs.values():
            hub.budget.share = limits.MESH_SHARE if len(self.hubs) > 1 else 1

    def _read(self, mesh: MeshId) -> None:
        quota = self._store.quota(mesh)
        if quota is None:
            self._forget(mesh)
            return
        self.spool.limit(mesh, quota)
        if hub := self.hubs.get(mesh):
            hub.learn(self._store.records(mesh))
            hub.desk.refresh(time.time())
            hub.slips.refresh(time.time())
        else:
            self._build(mesh)

    def _build(self, mesh: MeshId) -> None:
        hub = Hub(self._keys, mesh, self._store, self.spool)
        if old := self._closed.get(mesh):
            hub.counts = old.counts
            # A database that is back from a backup or a lagging standby may lack a revocation.
            hub.learn(list(old.roster.records.values()))
        # The mesh may have been removed between two reads.
        if self._keys.device in hub.view().members:
            hub.announce(*self._place, self._software)
            self.hubs[mesh] = hub
            self._closed.pop(mesh, None)

    def _close(self, mesh: MeshId, why: str) -> None:
        if hub := self.hubs.pop(mesh, None):
            self._closed[mesh] = hub
            hub.drop_links(why)
            hub.close()

    def _forget(self, mesh: MeshId) -> None:
        self._close(mesh, "the mesh was removed")
        if mesh in self._closed:
            self.spool.drop_mesh(mesh)
            del self._closed[mesh]
            note("removed", mesh=mesh)
