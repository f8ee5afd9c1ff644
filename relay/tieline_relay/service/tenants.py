"""What an operator does to the meshes that a relay serves. It works beside running processes."""

import time
from dataclasses import dataclass

from tieline_relay.errors import Refused
from tieline_relay.keys import MeshId
from tieline_relay.membership import Standing
from tieline_relay.pairing import codes
from tieline_relay.pairing.offers import Offer
from tieline_relay.records import Role
from tieline_relay.roster import Roster
from tieline_relay.service.storage import Storage
from tieline_relay.service.store import RelayStore


@dataclass(frozen=True)
class Tenant:
    mesh: MeshId
    admins: list[str]
    devices: int
    linked: int
    spool_bytes: int
    quota_bytes: int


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


def describe(storage: Storage, mesh: MeshId) -> Tenant:
    now = time.time()
    members = Roster(mesh, storage.store.records(mesh)).view(now).members.values()
    present = [m for m in members if m.standing is Standing.MEMBER and m.role is not Role.RELAY]
    return Tenant(
        mesh,
        admins=sorted(member.host for member in present if member.role is Role.ADMIN),
        devices=len(present),
        linked=sum(storage.spool.contacts(mesh, now).values()),
        spool_bytes=storage.spool.size(mesh),
        quota_bytes=storage.store.quota(mesh) or 0,
    )


def find(storage: Storage, typed: str) -> MeshId:
    """The mesh whose id starts so."""
    start = typed.strip().lower()
    found = [mesh for mesh in storage.store.meshes() if start and mesh.startswith(start)]
    if len(found) != 1:
        how_many = "More than one mesh" if found else "No mesh"
        raise Refused(f"{how_many} here starts with {typed[:64]!r}. `tieline relay --meshes` lists them.")
    return found[0]


def remove(storage: Storage, mesh: MeshId) -> None:
    # The bulk goes first, or each running process would stop to delete it on hearing of the removal.
    storage.spool.drop_mesh(mesh)
    storage.store.remove(mesh)
    storage.spool.drop_mesh(mesh)
