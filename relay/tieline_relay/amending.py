"""Planning a change of a member's name or role. Its keys stay, so nothing is paired again."""

from collections.abc import Iterable
from dataclasses import replace

from tieline_proto.mesh_pb2 import Record
from tieline_relay.errors import Refused
from tieline_relay.keys import DeviceId, DeviceKeys
from tieline_relay.membership import Membership, Standing
from tieline_relay.records import Role, RoomTags, Token
from tieline_relay.roster import Roster

_LAST_VERSION = 2**64 - 1


def plan_naming(roster: Roster, keys: DeviceKeys, target: DeviceId, host: str, now: float) -> Record:
    """An admin may rename itself, and what it could revoke."""
    view = roster.view(now)
    token = view.members[target].token
    _check_power(view, keys.device, target, {target, *_above(token)}, "rename")
    latest = max((naming.version for naming in roster.facts.namings.get(token.id, ())), default=0)
    record = roster.signer(keys, now).naming(token.id, host, min(latest + 1, _LAST_VERSION))
    if _after(roster, record, now).members[target].token.host != host:
        raise Refused("The roster cannot take this name. Revoke that machine, and pair it again.")
    return record


def plan_role(
    roster: Roster, keys: DeviceKeys, target: DeviceId, role: Role, rooms: Iterable[str], now: float
) -> Record:
    """A device stands on its most trusted token, so one record cuts its tokens and issues the new one.

    What it had admitted would fall with them, and is issued again under the signer.
    """
    view, facts = roster.view(now), roster.facts
    cut = facts.cut()
    live = [token for token in facts.tokens.values() if token.id not in cut]
    own = [token for token in live if token.device == target]
    _check_power(
        view, keys.device, target, set.intersection(*map(_above, own)) - {target}, "change the role of"
    )
    changed = replace(view.members[target].token, role=role, rooms=RoomTags.named(roster.mesh, rooms))
    below = [facts.named(token, cut) for token in live if token.device != target and target in _above(token)]
    signer = roster.signer(keys, now)
    reissued = [signer.reissue(_unlike_any(roster, token)) for token in (changed, *below)]
    record = signer.revocation([token.id for token in own], reissued)
    after = _after(roster, record, now).members
    if after[target].role is not role or any(
        after[it].standing is not view.members[it].standing for it in after
    ):
        raise Refused("The roster cannot take this change. Revoke that machine, and pair it again.")
    return record


def _above(token: Token) -> set[DeviceId]:
    return {above.device for above in token.above()}


def _check_power(view: Membership, me: DeviceId, target: DeviceId, able: set[DeviceId], verb: str) -> None:
    members = (view.members[device] for device in able)
    admins = {it.device: it.host for it in members if (it.role, it.standing) == (Role.ADMIN, Standing.MEMBER)}
    if me not in admins:
        others = " or ".join(sorted(admins.values()))
        step = f"Run this on {others}." if others else "No admin stands above it."
        raise Refused(f"This machine cannot {verb} {view.members[target].host}. {step}")


def _unlike_any(roster: Roster, token: Token) -> Token:
    """A role that comes back would otherwise make the very record that was cut."""
    taken = {round(it.admitted_at * 1000) for it in roster.facts.tokens.values() if it.device == token.device}
    moment = round(token.admitted_at * 1000)
    while moment in taken:
        moment += 1
    return replace(token, admitted_at=moment / 1000)


def _after(roster: Roster, record: Record, now: float) -> Membership:
    trial = Roster(roster.mesh, roster.records.values())
    trial.merge([record])
    return trial.view(now)
