"""Which links a recipient's parcels and cards take."""

from collections.abc import Mapping

from tieline_relay.keys import DeviceId
from tieline_relay.membership import Member, Membership
from tieline_relay.records import Role
from tieline_relay.sync.link import LinkState

MAX_CARRIERS = 2


def carries(member: Member) -> bool:
    return member.role is not Role.GUEST


def choose(recipient: DeviceId, links: Mapping[DeviceId, LinkState], view: Membership) -> list[LinkState]:
    """Its own link, or else those of peers that have linked with it: relays first, then who has it now."""
    if view.current(recipient) is None:
        return []
    if recipient in links:
        return [links[recipient]]
    ranked = sorted(
        (member.role is not Role.RELAY, not link.contacts[recipient], device)
        for device, link in links.items()
        if recipient in link.contacts and (member := view.current(device)) and carries(member)
    )
    return [links[device] for _, _, device in ranked[:MAX_CARRIERS]]
