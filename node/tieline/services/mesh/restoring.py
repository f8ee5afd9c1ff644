"""What a restore must not undo: a revocation, a leave, and the use or cancelling of a code."""

import time

from google.protobuf.message import DecodeError

from tieline.rules import names
from tieline.store.database import DAMAGE, Store
from tieline.store.former import FormerStore
from tieline.store.roster import RosterStore
from tieline_relay.keys import DeviceId, MeshId
from tieline_relay.membership import Membership, Standing
from tieline_relay.records import Role
from tieline_relay.roster import Roster

UNCONFIRMED = "This admin was restored from a backup that may lack a revocation, so it sends nothing for now."
CONFIRM = "Check `tieline peers`, revoke what should not be there, and then run `tieline peers --confirm`."


def carry_over(restored: Store, before: Store | None) -> list[str]:
    """Run with no node on either store. `before` is the state set aside. Returns what to tell the person."""
    try:
        return _carry_over(restored, before)
    except (*DAMAGE, DecodeError):
        return _carry_over(restored, None)


def _carry_over(restored: Store, before: Store | None) -> list[str]:
    tables, notices = RosterStore(restored), []
    with restored.transaction():
        tables.forget_identity("offer")
        identity = tables.identity("member")
        if not identity or not identity.mesh:
            return []
        me, mesh = identity.keys.device, identity.mesh
        if before and me in (former := FormerStore(before).hosts()):
            FormerStore(restored).add_hosts(former)
            tables.forget_mesh()
            return ["This machine left its mesh after the backup, so it stays out. Pair it with a new code."]
        known = RosterStore(before) if before else None
        if known and known.records(mesh):
            notices += _take_roster(tables, known, mesh)
            tables.set_unconfirmed(known.is_unconfirmed())
        elif _admits_others(_view(tables, mesh), me):
            tables.set_unconfirmed(True)
        if tables.cancel_invites():
            notices.append("The backup's invites are cancelled. `tieline invite` makes new ones.")
        if tables.is_unconfirmed():
            notices.append(f"{UNCONFIRMED} {CONFIRM}")
    return notices


def _take_roster(tables: RosterStore, known: RosterStore, mesh: MeshId) -> list[str]:
    was = _view(tables, mesh)
    tables.save_records(mesh, known.records(mesh), [])
    for device, tunnel in known.tunnels().items():
        tables.add_tunnel(device, tunnel)
    members = _view(tables, mesh).members.values()
    cut = [it.host for it in members if it.standing is Standing.REVOKED and was.current(it.device)]
    return [f"Revoked since the backup, and still so: {names.listed(cut)}."] if cut else []


def _view(tables: RosterStore, mesh: MeshId) -> Membership:
    return Roster(mesh, tables.records(mesh)).view(time.time())


def _admits_others(view: Membership, me: DeviceId) -> bool:
    """Whether this is an admin in a mesh with another machine that reads mail."""
    nodes = [it for it in view.members.values() if it.role is not Role.RELAY and view.current(it.device)]
    return view.members[me].role is Role.ADMIN and any(node.device != me for node in nodes)
