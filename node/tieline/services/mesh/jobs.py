"""Making the secret of a CI job: one token in the roster, however many jobs run with it."""

from dataclasses import dataclass

from tieline import durations
from tieline.errors import Conflict, Invalid, TooLarge
from tieline.rules import entries, names, text
from tieline.services.mesh.device import Device, host_name
from tieline.services.mesh.inviting import Inviting
from tieline.services.mesh.report import founded
from tieline_proto import node_pb2 as api
from tieline_proto.link_pb2 import Target
from tieline_relay.jobs import limits, slips
from tieline_relay.keys import DeviceId
from tieline_relay.limits import SPREAD_TIME
from tieline_relay.membership import Standing
from tieline_relay.pairing import codes
from tieline_relay.records import Role


@dataclass
class JobSecrets:
    device: Device
    inviting: Inviting

    async def make(self, request: api.InviteRequest) -> api.Code:
        """No machine keeps the secret itself."""
        self.device.check_may_admit()
        if request.role or request.rooms or request.reusable or request.token_expires:
            raise Invalid("A job's secret takes only --valid. Leave out the other flags.")
        name, now = self._free(host_name(request.host)), self.device.ctx.now()
        expires_at = now + (durations.checked(request.valid) or limits.SECRET_LIFE)
        places = self._places(request)
        contacts = self.inviting.contacts(first=[DeviceId(place.device) for place in places if place.device])
        notices = [] if self.device.enrolment else founded(self.device.own_name)
        enrolment, secret = self.device.admin(), codes.new_secret()
        hub, directory = enrolment.hub, self.device.mailroom.directory
        targets = [
            Target(
                machine=bytes.fromhex(place.device or hub.keys.device),
                project=names.project_of(place.seat),
                host=directory.host(place.device).name,
            )
            for place in places
        ]
        terms = slips.keys_of(secret).public, name, Role.JOB, now
        token = hub.roster.signer(hub.keys, now).token(
            *terms, rooms=slips.scopes(targets), expires_at=expires_at
        )
        hub.publish([token])
        enrolment.dialler.hurry()
        await enrolment.settle(SPREAD_TIME)
        if enrolment.others() and not hub.links:
            notices.append("No other machine has heard of it yet. Run `tieline sync` before this one sleeps.")
        code = codes.write_code(
            codes.Kind.JOB, secret, hub.keys.device, expires_at, contacts, hub.roster.mesh, targets
        )
        return api.Code(
            code=code,
            host=name,
            expires_at=entries.stamp(expires_at),
            addresses=[address for contact in contacts for address in contact.addresses],
            projects=[names.written(target.project, target.host) for target in targets],
            notices=notices,
        )

    def _free(self, name: str) -> str:
        enrolment = self.device.enrolment
        known = enrolment.hub.view().devices.values() if enrolment else ()
        taken = {each.token.host for each in known if each.standing is Standing.MEMBER}
        if name in (taken or {self.device.own_name}):
            raise Conflict(f"A machine or a job is named {name} already. Revoke it, or choose another name.")
        return name

    def _places(self, request: api.InviteRequest) -> list[names.Place]:
        directory, places = self.device.mailroom.directory, []
        for typed in (name for listed in request.jobs for name in text.several(listed)):
            found = directory.resolve(typed)
            if not names.is_project(found[0].seat):
                raise Invalid(f"A job writes to a project, and {typed} is a seat. Name its project.")
            if len(found) > 1:
                hosts = (names.written(one.seat, directory.host(one.device).name) for one in found)
                raise Conflict(f"{typed} is on several machines. Use {' or '.join(hosts)}.")
            if directory.host(found[0].device).party.is_guest:
                raise Invalid(f"{typed} is on a guest's machine. Name a project on a member's.")
            places += found
        if not places:
            raise Invalid("--job needs the project that the jobs may write to, such as api@box.")
        if len(places := list(dict.fromkeys(places))) > limits.MAX_TARGETS:
            raise TooLarge(f"A job's secret is limited to {limits.MAX_TARGETS} projects. Make a second.")
        return places
