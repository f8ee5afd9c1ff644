"""A relay: a hub for each mesh that has adopted it, behind one listener."""

import time

from tieline_proto.link_pb2 import Newcomer
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.errors import PeerFault, Refused
from tieline_relay.keys import DeviceKeys, MeshId
from tieline_relay.log import logger, note
from tieline_relay.net.hub import Hub
from tieline_relay.pairing import codes
from tieline_relay.pairing.offers import Offer
from tieline_relay.pairing.welcome import Admission
from tieline_relay.records import Role
from tieline_relay.service.store import RelayStore
from tieline_relay.spool.base import Spool


def new_code(store: RelayStore, quota: int, valid: float) -> tuple[str, float]:
    """A code with which one more mesh can adopt the relay, and when it expires."""
    contact = store.contact()
    if not contact:
        raise Refused("No relay has run here yet. Start one with `tieline relay --listen ADDR`.")
    offer = Offer(codes.new_secret(), time.time() + valid)
    store.add_offer(offer, quota)
    device = store.identity().keys.device
    return codes.write_code(
        codes.Kind.OFFER, offer.secret, device, offer.expires_at, [contact]
    ), offer.expires_at


class Relay:
    def __init__(self, keys: DeviceKeys, store: RelayStore, spool: Spool) -> None:
        self.hubs: dict[MeshId, Hub] = {}
        self.spool = spool
        self._keys = keys
        self._store = store
        self._place: tuple[list[str], bytes] | None = None

    def open(self, addresses: list[str], certificate: bytes) -> None:
        """Tells every mesh where the relay listens."""
        self._place = addresses, certificate
        self._store.save_contact(codes.contact(addresses, certificate))
        for mesh, quota in self._store.meshes().items():
            self._serve(mesh, quota).announce(addresses, certificate)

    def hub_of(self, mesh: MeshId) -> Hub | None:
        if mesh not in self.hubs and (quota := self._store.meshes().get(mesh)) is not None:
            self._serve(mesh, quota)
        return self.hubs.get(mesh)

    def refresh(self, mesh: MeshId) -> None:
        """Another process has changed what the store holds of this mesh."""
        if (quota := self._store.meshes().get(mesh)) is not None:
            hub = self._serve(mesh, quota)
            hub.learn(self._store.records(mesh))
            hub.desk.refresh(time.time())

    def spool_changed(self, mesh: MeshId) -> None:
        """Another process has changed what the spool holds of this mesh."""
        if hub := self.hubs.get(mesh):
            hub.exchange.spool_changed()
            hub.wake()

    def tick(self) -> None:
        for hub in self.hubs.values():
            try:
                hub.tick()
            except Exception:  # one mesh's trouble is not the others'
                logger.exception("tick_failed")

    def sweep(self) -> None:
        self._store.forget_joins(time.time() - limits.JOIN_HOLD)
        self._store.forget_offers(time.time() - limits.JOIN_HOLD)

    def close(self) -> None:
        for hub in self.hubs.values():
            hub.close()

    def offered(self, code: bytes) -> tuple[Offer, DeviceKeys, Newcomer] | None:
        offer = self._store.offer(code)
        newcomer = Newcomer(keys=self._keys.public.to_proto(), host="relay", relay=True)
        return (offer, self._keys, newcomer) if offer else None

    def adopted(self, offer: Offer, admission: Admission) -> list[Record]:
        if admission.member.role is not Role.RELAY:
            raise PeerFault("a relay was given another role")
        mesh = admission.roster.mesh
        self._store.take_offer(offer, mesh, list(admission.roster.records.values()))
        self.refresh(mesh)
        if self._place:
            self.hubs[mesh].announce(*self._place)
        note("adopted", mesh=mesh)
        return self.hubs[mesh].roster.evidence([self._keys.device])

    def _serve(self, mesh: MeshId, quota: int) -> Hub:
        self.spool.limit(mesh, quota)
        if mesh not in self.hubs:
            self.hubs[mesh] = Hub(self._keys, mesh, self._store, self.spool)
        return self.hubs[mesh]
