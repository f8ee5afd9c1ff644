"""Keeps one process's hubs in step with the storage, which siblings and the operator change too.

A process that is cut off from its storage could miss a revocation, and could vouch for a parcel that a
crash has undone. So it ends its links and takes none until it has caught up. Each new link then reads the
spool afresh, and its sender refills whatever is missing.
"""

import logging

from tieline_proto import link_pb2
from tieline_relay.errors import Refused
from tieline_relay.keys import DeviceKeys, MeshId
from tieline_relay.log import note
from tieline_relay.net.hub import Hub
from tieline_relay.net.wire import TurnedAway
from tieline_relay.service.relay import Relay
from tieline_relay.service.store import RelayStore
from tieline_relay.spool.base import Change
from tieline_relay.sync.journal import NotStored


class Upkeep:
    def __init__(self, keys: DeviceKeys, relay: Relay, store: RelayStore) -> None:
        self._device = keys.device
        self._relay = relay
        self._store = store
        self._stale: set[MeshId] = set()
        self.suspended = False

    def hub_of(self, mesh: MeshId) -> Hub | None:
        if self.suspended or mesh in self._stale:
            raise TurnedAway(link_pb2.REASON_BUSY)
        return self._relay.hub_of(mesh)

    def tick(self) -> None:
        """Raises NotStored."""
        quotas = self._store.meshes()
        for mesh, quota in quotas.items():
            self._relay.spool.limit(mesh, quota)
        for mesh in self._stale | (quotas.keys() ^ self._relay.hubs.keys()):
            self.mesh_changed(mesh)

    def mesh_changed(self, mesh: MeshId) -> None:
        try:
            self._catch_up(mesh)
            self._stale.discard(mesh)
        except NotStored as error:
            note("roster_not_read", logging.ERROR, mesh=mesh, reason=str(error))
            self._stale.add(mesh)
            if hub := self._relay.hubs.get(mesh):
                hub.close()

    def spool_changed(self, change: Change) -> None:
        if hub := self._relay.hubs.get(change.mesh):
            hub.exchange.spool_changed(change)
            if not change.recipient:
                hub.wake()
            elif link := hub.links.get(change.recipient):
                link.wake()

    def suspend(self) -> None:
        self.suspended = True
        self._relay.close()

    def resume(self) -> None:
        """Raises NotStored if the storage has gone again, and Refused if it is another relay's."""
        self._relay.close()  # links whose handshake began before the outage
        if self._store.identity().keys.device != self._device:
            raise Refused(
                "The database no longer holds this relay's identity. Restore it, or start the relay again"
                " and adopt its new code."
            )
        self._stale.update(self._relay.hubs)
        self.tick()
        self.suspended = False

    def _catch_up(self, mesh: MeshId) -> None:
        if self._store.quota(mesh) is not None:
            self._relay.refresh(mesh)
        elif hub := self._relay.hubs.pop(mesh, None):
            hub.close()
            self._relay.spool.drop_mesh(mesh)
            note("removed", mesh=mesh)
