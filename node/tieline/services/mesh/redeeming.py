"""The inviter's answer to a request to join."""

from tieline.errors import Unavailable
from tieline.store.roster import RosterStore
from tieline_proto import link_pb2
from tieline_proto.link_pb2 import JoinRequest
from tieline_relay import limits
from tieline_relay.errors import Unreachable
from tieline_relay.net.hub import Hub
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing.welcome import seal_welcome
from tieline_relay.records import Role


def redeem(hub: Hub, tables: RosterStore, request: JoinRequest, now: float) -> bytes:
    """The sealed welcome of a newcomer. Its token is on disk first, together with the use of the code."""
    roster, view = hub.roster, hub.roster.view(now)
    invite = tables.invite(request.code)
    if not invite or request.mesh != roster.mesh:
        raise TurnedAway(link_pb2.REASON_WRONG_CODE)
    if not (me := view.current(hub.keys.device)) or me.role is not Role.ADMIN:
        raise TurnedAway(link_pb2.REASON_CLOSED_CODE)
    keys = invite.judge(request, view, now)
    if keys.device in invite.admitted:
        if not (token := roster.records.get(view.members[keys.device].token.id)):
            raise TurnedAway(link_pb2.REASON_USED_CODE)
        return seal_welcome(roster, token, keys, invite.rooms, now)
    if roster.full:
        raise TurnedAway(link_pb2.REASON_ROSTER_FULL)
    token = roster.signer(hub.keys, now).token(
        *(keys, invite.host, invite.role, now),
        rooms=invite.rooms,
        expires_at=now + invite.token_life if invite.token_life else None,
        lapses_at=now + limits.LAPSE,
        suffixed=invite.reusable,
    )
    try:
        tables.add_admission(request.code, keys.device, roster.mesh, token)
    except Unavailable as error:  # Not a refusal, which a listener would keep as the final answer.
        raise Unreachable(str(error)) from error
    hub.learn([token])
    return seal_welcome(roster, token, keys, invite.rooms, now)
