"""What a node can tell of why its mail does not get through."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tieline_relay.keys import DeviceId
from tieline_relay.membership import Membership
from tieline_relay.records import Role
from tieline_relay.sync.limits import LANES, MAIL
from tieline_relay.sync.link import LinkState
from tieline_relay.sync.peer import Peer


class Trouble(Enum):
    QUOTA = auto()  # the carrier takes no more until the recipient has fetched some
    DISK = auto()  # the carrier cannot store
    WIPED = auto()  # the listener is not the one that the roster names
    OLDER = auto()  # the other end speaks an earlier link version
    NEWER = auto()


class Hitch(NamedTuple):
    at: DeviceId
    trouble: Trouble


def at_carrier(link: LinkState, recipients: Iterable[DeviceId]) -> Hitch | None:
    flows = [
        link.flows[key] for device in recipients for lane in LANES if (key := (device, lane)) in link.flows
    ]
    if any(flow.failed and not flow.window.empty for flow in flows):
        return Hitch(link.peer, Trouble.DISK)
    return Hitch(link.peer, Trouble.QUOTA) if any(flow.full for flow in flows) else None


def on_the_way(peer: Peer, ways: Sequence[LinkState]) -> Hitch | None:
    """One carrier that works is enough."""
    hitches = [at_carrier(link, [peer.member.device]) for link in ways]
    return hitches[0] if all(hitches) else None


def at_the_door(peer: Peer, unlinkable: Mapping[DeviceId, Trouble], view: Membership) -> Hitch | None:
    """Of a peer with no way to it: why it does not link, or a relay, or a machine that carried for it."""
    for device in peer.member.device, *sorted(unlinkable):
        member = view.current(device)
        carried = device in peer.lanes[MAIL].carried
        on_its_way = member and (device == peer.member.device or member.role is Role.RELAY or carried)
        if on_its_way and device in unlinkable:
            return Hitch(device, unlinkable[device])
    return None
