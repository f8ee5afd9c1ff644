"""An admin's invites: making, listing and cancelling them."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

from tieline import durations
from tieline.errors import Conflict, Invalid, NotFound
from tieline.rules import entries, names
from tieline.services.mesh.device import Device, host_name
from tieline.services.mesh.listening import Listening
from tieline.services.mesh.report import founded
from tieline.services.mesh.terms import Terms
from tieline_proto import node_pb2 as api
from tieline_proto.link_pb2 import Contact
from tieline_relay import limits
from tieline_relay.errors import Refused
from tieline_relay.pairing import codes
from tieline_relay.pairing.invites import Invite
from tieline_relay.records import Role


def _shown(code_id: bytes) -> str:
    return code_id.hex()[:8]


@dataclass
class Inviting:
    device: Device
    listening: Listening

    def invite(self, request: api.InviteRequest) -> api.Code:
        self.device.check_may_admit()
        host, terms = host_name(request.host), Terms.asked(request, self.device.mailroom.rooms)
        expires_at = self.device.ctx.now() + (durations.checked(request.valid) or limits.CODE_LIFE)
        contacts = self.contacts()
        notices = [] if self.device.enrolment else founded(self.device.own_name)
        hub, secret = self.device.admin().hub, codes.new_secret()
        self.device.tables.add_invite(
            Invite(secret, host, terms.role, terms.rooms, expires_at, terms.token_life, request.reusable)
        )
        suffix = "-, with six digits of its own" if request.reusable else ""
        notices.insert(0, f"The machine that joins will be called {host}{suffix}.")
        if not request.reusable and any(hub.view().current(twin.device) for twin in hub.view().named(host)):
            notices.append(f"A machine is named {host} already. If this one joins, both get a suffix.")
        code = codes.write_code(
            codes.Kind.INVITE, secret, hub.keys.device, expires_at, contacts, hub.roster.mesh
        )
        return api.Code(
            code=code,
            id=_shown(codes.code_id(secret)),
            expires_at=entries.stamp(expires_at),
            addresses=[address for contact in contacts for address in contact.addresses],
            notices=notices,
        )

    def listing(self) -> api.InviteList:
        listing = api.InviteList()
        for code_id, invite in self._open().items():
            listing.invites.add(
                id=_shown(code_id),
                host=invite.host,
                role=invite.role.value,
                rooms=invite.rooms,
                expires_at=entries.stamp(invite.expires_at),
                reusable=invite.reusable,
                joined=len(invite.admitted),
            )
        return listing

    def cancel(self, request: api.CancelInviteRequest) -> api.InviteList:
        code_id, invite = self._find(request.invite)
        self.device.tables.cancel_invite(code_id)
        told = f"The invite {_shown(code_id)} for {invite.host} is cancelled."
        self.device.note(told)
        listing = self.listing()
        listing.notices.append(told + " The machines that came by it stay." * bool(invite.admitted))
        return listing

    def _open(self) -> dict[bytes, Invite]:
        enrolment, now = self.device.enrolment, self.device.ctx.now()
        if not enrolment or not enrolment.hub.view().current(enrolment.keys.device):
            return {}
        if enrolment.me.role is not Role.ADMIN:
            return {}
        view = enrolment.hub.view()
        return {name: it for name, it in self.device.tables.invites().items() if it.is_open(view, now)}

    def _find(self, typed: str) -> tuple[bytes, Invite]:
        """By its id or code even an expired one is found, as a relay may hold a request that came in time."""
        word = names.slug(typed)
        with suppress(Refused):
            word = _shown(codes.code_id(codes.read_code(codes.Kind.INVITE, typed).secret))
        found = [(name, it) for name, it in self.device.tables.invites().items() if _shown(name) == word]
        found = found or [(name, it) for name, it in self._open().items() if it.host == word]
        if not found:
            # What was typed is not repeated, as it may be most of a code.
            raise NotFound("This machine has no such invite. `tieline invites` lists those that it made.")
        if len(found) > 1:
            ids = names.listed(_shown(name) for name, _ in found)
            raise Conflict(f"Several invites are for {word}. Name one of {ids}.")
        return found[0]

    def contacts(self, first: Container[str] = ()) -> list[Contact]:
        """Who takes a request: this machine, those `first`, relays, then others that are linked."""
        contacts = list(filter(None, [self.listening.contact()]))
        if enrolment := self.device.enrolment:
            links = enrolment.hub.links
            for member in sorted(
                enrolment.others(),
                key=lambda m: (m.device not in first, m.role != Role.RELAY, m.device not in links),
            ):
                if member.listener and member.listener.addresses and member.role is not Role.GUEST:
                    contacts.append(codes.contact(member.listener.addresses, member.listener.certificate))
        if not contacts:
            raise Invalid(
                self.listening.fault
                or "Its holder would have nothing to dial. Run `tieline up --listen 0.0.0.0:7447` first,"
                " or adopt a relay."
            )
        return contacts[: limits.MAX_CODE_CONTACTS]
