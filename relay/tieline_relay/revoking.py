"""Planning a revocation: which tokens it names, and which devices below them get new ones."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from tieline_proto.mesh_pb2 import Record
from tieline_relay.errors import Refused
from tieline_relay.keys import DeviceId, DeviceKeys, RootKey
from tieline_relay.membership import Member, Membership, Standing
from tieline_relay.records import RecordId, Role, Signer, Token, record_id
from tieline_relay.roster import Roster


@dataclass(frozen=True)
class Plan:
    record: Record
    kept: list[Member]
    cut: list[Member]  # the members below the target that fall with it


def plan_revocation(
    roster: Roster,
    keys: DeviceKeys,
    target: DeviceId,
    keep: Collection[DeviceId],
    now: float,
    root: RootKey | None = None,
) -> Plan:
    """Raises unless the record would leave `target` revoked.

    With the root key, the device that revokes stays and becomes an admin, so that the mesh still has one.
    """
    view = roster.view(now)
    host = view.devices[target].host
    if target == keys.device:
        raise Refused(f"{host} is this machine. Run `tieline leave`, or revoke it from another.")
    if root and root.mesh != roster.mesh:
        raise Refused("That recovery key belongs to another mesh. Give the one made for this mesh.")
    named = [token for token in roster.facts.tokens.values() if token.device == target]
    cut_before = roster.facts.cut(sparing={token.id for token in named})
    kept = [_keepable(roster, view.devices[device], target, cut_before, now) for device in sorted(keep)]

    reissued: list[Record] = []
    if root:
        revoker = Signer(roster.mesh, root)
        mine = replace(view.members[keys.device].token, role=Role.ADMIN, expires_at=None, lapses_at=None)
        reissued.append(revoker.reissue(mine))
        if mine.id in cut_before:
            raise Refused("This machine was revoked. Use the recovery key on one that is still in the mesh.")
        issuer = Signer(roster.mesh, keys, record_id(reissued[0]))
    else:
        revoker = issuer = roster.signer(keys, now)
        _check_power(roster, keys.device, named, now)
    reissued += [issuer.reissue(token) for token in kept if token.device != keys.device]
    record = revoker.revocation([token.id for token in _live(roster, named)], reissued)

    trial = Roster(roster.mesh, roster.records.values())
    trial.merge([record])
    after = trial.view(now)
    staying = _present(after)
    if after.devices[target].standing is not Standing.REVOKED or not staying.issuperset(keep):
        raise Refused("The roster cannot take this revocation. Keep fewer devices, and pair the rest again.")
    fallen = sorted(_present(view) - staying - {target})
    return Plan(
        record,
        [after.devices[device] for device in sorted(keep)],
        [view.devices[device] for device in fallen],
    )


def _present(view: Membership) -> set[DeviceId]:
    jobs = {device for device, job in view.jobs.items() if job.standing is Standing.MEMBER}
    return jobs.union(filter(view.current, view.members))


def _live(roster: Roster, named: list[Token]) -> list[Token]:
    """Those that are not cut, or all of them if none is left."""
    cut = roster.facts.cut()
    return [token for token in named if token.id not in cut] or named


def _check_power(roster: Roster, me: DeviceId, named: list[Token], now: float) -> None:
    view = roster.view(now)
    live = _live(roster, named)
    able = set.intersection(*({above.device for above in token.above()} for token in live))
    admins = {device for device in able if (member := view.current(device)) and member.role is Role.ADMIN}
    if me not in admins:
        host = view.devices[named[0].device].host
        others = " or ".join(sorted(view.members[device].host for device in admins))
        step = f"Run this on {others}, or add" if others else "Only the recovery key can: add"
        raise Refused(
            f"This machine cannot revoke {host}, which would stay a member. {step} --recovery-key FILE."
        )


def _keepable(roster: Roster, member: Member, target: DeviceId, cut: Collection[bytes], now: float) -> Token:
    """The token to issue again: its least trusted, as a thief may have promoted the device."""
    below = [
        token
        for token in roster.facts.tokens.values()
        if token.device == member.device and any(above.device == target for above in token.above())
    ]
    if not below or member.device == target:
        raise Refused(f"{member.host} is not below the device being revoked. Leave it out of --keep.")
    sound = [token for token in below if token.id not in cut and not token.expired(now)]
    if not sound or member.device in roster.facts.retired:
        raise Refused(f"{member.host} was revoked before, or is gone, so it cannot be kept. Pair it again.")
    return replace(roster.facts.named(min(sound, key=_trust), set(map(RecordId, cut))), lapses_at=None)


def _trust(token: Token) -> tuple[int, int, float]:
    return -list(Role).index(token.role), len(token.rooms.tags), token.expires_at or math.inf
