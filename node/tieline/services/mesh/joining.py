"""A newcomer's side of an invite: asking to join, waiting for the inviter, and taking the request back."""

import asyncio
import time
from contextlib import suppress

from tieline import durations
from tieline.errors import Conflict, Invalid, TielineError, TimedOut
from tieline.rules import names
from tieline.services.mesh.device import Device
from tieline.services.mesh.report import Report
from tieline.store.roster import Identity
from tieline_proto import link_pb2
from tieline_proto import node_pb2 as api
from tieline_proto.link_pb2 import Code
from tieline_relay import limits, retry
from tieline_relay.errors import MeshError, Unreachable
from tieline_relay.keys import DeviceKeys, MeshId, fingerprint
from tieline_relay.membership import Standing
from tieline_relay.net.enquiry import enquire
from tieline_relay.net.wire import OtherVersion, TurnedAway
from tieline_relay.pairing import codes, invites
from tieline_relay.records import Role

_PENDING = "A relay or another machine holds this machine's request to join until the inviter is back."
_MEANWHILE = "The node then finishes by itself. What is written before that stays on this machine."


class Joining:
    """A stored `join` identity that has a mesh is a request being held. One without only keeps its keys."""

    def __init__(self, device: Device, report: Report) -> None:
        self._device = device
        self._ctx = device.ctx
        self._tables = device.tables
        self._report = report
        self._asking = asyncio.Lock()
        self._waiting: asyncio.Task[None] | None = None

    def resume(self) -> None:
        if not self._waiting or self._waiting.done():
            self._waiting = asyncio.create_task(self._keep_asking())

    async def stop(self) -> None:
        if self._waiting:
            self._waiting.cancel()
            await asyncio.gather(self._waiting, return_exceptions=True)

    def pending(self) -> Identity | None:
        identity = self._tables.identity("join")
        return identity if identity and identity.mesh else None

    def notices(self) -> list[str]:
        if self.pending():
            return [f"{_PENDING} {_MEANWHILE}"]
        refusal = None if self._device.enrolment else self._ctx.store.meta("join_refusal")
        return [refusal] if refusal else []

    async def join(self, request: api.JoinRequest) -> api.Paired:
        code = codes.read_code(codes.Kind.INVITE, request.code)
        timeout = durations.checked(request.timeout)
        deadline = time.monotonic() + timeout
        if await self._finds_again(code):
            enrolment = self._device.enrolled()
            notice = "This machine was in the mesh already, and has learnt where to dial it now."
            return await self._report.paired(enrolment, enrolment.keys.device, [notice])
        await self._insist(code, timeout)
        if identity := self.pending():
            self.resume()
            if not timeout or not self._waiting:
                device = fingerprint(identity.keys.device)
                return api.Paired(pending=True, fingerprint=device, notices=self.notices())
            await asyncio.wait([self._waiting], timeout=deadline - time.monotonic())
            if self.pending():
                raise TimedOut(f"The inviter did not answer in {durations.spoken(timeout)}. {_PENDING}")
        if not self._joined_with(code):
            raise Conflict(" ".join(self.notices()) or "The request to join was given up. Run this again.")
        enrolment, notices = self._device.enrolled(), []
        if enrolment.me.role is Role.GUEST:
            rooms = names.listed(self._report.describe(enrolment, enrolment.me).rooms)
            notices.append(f"This machine shares only {rooms}. Older seats need `tieline rooms join ROOM`.")
            notices.append("Other rooms stay on this machine, so a send names its room with --room.")
        return await self._report.paired(enrolment, enrolment.keys.device, notices)

    async def ask_again(self) -> None:
        """Asks about the request that is being held, if there is one."""
        async with self._asking:
            if not (identity := self.pending()):
                return
            try:
                if self._ctx.now() > identity.code.expires + limits.JOIN_HOLD:
                    raise TurnedAway(link_pb2.REASON_EXPIRED_CODE)
                await self._ask(identity)
            except (MeshError, Conflict) as error:
                if isinstance(error, Conflict) or not invites.passing(error):
                    with self._ctx.store.transaction():
                        self._tables.forget_identity("join")
                        refusal = f"The request to join was refused. {error}"
                        self._ctx.store.set_meta("join_refusal", refusal)
                        self._device.note(refusal)

    async def withdraw(self) -> list[str]:
        """Takes back a request to join. If it was granted already, this machine enters, in order to leave."""
        async with self._asking:
            if not (identity := self._tables.identity("join")):
                return []
            outcome = await invites.withdraw(
                identity.code, identity.keys, self._ctx.now(), self._ctx.settings.ca_file
            )
            if admission := outcome.admission:
                self._device.enter(identity.keys, admission.roster, admission.rooms, identity.code)
                return ["The inviter had admitted this machine meanwhile."]
            self._tables.forget_identity("join")
        if outcome.heard:
            return ["The request to join is withdrawn."]
        return [
            "The request to join is given up, but not every machine that may hold it could be told. "
            f"If it is granted, it lapses in {durations.spoken(limits.LAPSE)}."
        ]

    async def _finds_again(self, code: Code) -> bool:
        """If every listener has moved, a member has no link to learn that from. A new invite says where."""
        enrolment = self._device.enrolment
        if (
            not enrolment
            or self._device.mesh != code.mesh.hex()
            or enrolment.hub.links
            or not enrolment.others()
        ):
            return False
        hub, before = enrolment.hub, enrolment.hub.view()
        for contact in code.contacts[: limits.MAX_CODE_CONTACTS]:
            addresses = contact.addresses[: limits.MAX_CODE_ADDRESSES]
            with suppress(MeshError):
                hub.learn(await enquire(hub.keys, hub.roster, addresses, enrolment.dialler.ca_file))
        return hub.view() is not before and self._device.enrolment is enrolment and bool(enrolment.others())

    async def _insist(self, code: Code, timeout: float) -> None:
        """Machines that boot together crowd a listener, and may be up before their network is."""
        since = time.monotonic()
        async for _ in retry.tries(timeout):
            try:
                async with self._asking:
                    if not self._joined_with(code):
                        await self._ask(self._identity_for(code))
                return
            except OtherVersion:  # Only a request that is held already waits for an upgrade.
                raise
            except (Unreachable, TurnedAway) as error:
                waited = time.monotonic() - since
                patience = timeout or (limits.DIAL_TIME if isinstance(error, TurnedAway) else 0)
                if not invites.passing(error) or (waited >= patience and not timeout):
                    raise
                if waited >= patience:
                    raise TimedOut(str(error)) from error

    def _joined_with(self, code: Code) -> bool:
        """A boot script that runs again changes nothing."""
        enrolment, identity = self._device.enrolment, self._tables.identity("member")
        return bool(
            enrolment and identity and _is_for(identity, code) and enrolment.me.standing is Standing.MEMBER
        )

    def _identity_for(self, code: Code) -> Identity:
        if (enrolment := self._device.enrolment) and code.device.hex() == enrolment.keys.device:
            raise Invalid("This machine made that invite. Run `tieline join` on the new one.")
        self._device.check_free()
        if (earlier := self._tables.identity("join")) and _is_for(earlier, code):
            return earlier
        if self._ctx.now() > code.expires + limits.CLOCK_ALLOWANCE:
            raise TurnedAway(link_pb2.REASON_EXPIRED_CODE)
        keys = DeviceKeys.generate()
        identity = Identity(keys, None, invites.redacted(code, keys))
        # If the answer is lost, the code is spent on these keys, and only they can ask again.
        if not self.pending():
            self._tables.save_identity("join", identity)
        return identity

    async def _ask(self, identity: Identity) -> None:
        admission = await invites.join(
            identity.code, identity.keys, self._ctx.now(), self._ctx.settings.ca_file
        )
        if identity.mesh and not self.pending():
            return  # The user has left meanwhile, or an offer was taken.
        if admission:
            self._device.enter(identity.keys, admission.roster, admission.rooms, identity.code)
        elif not identity.mesh:
            held = Identity(identity.keys, MeshId(identity.code.mesh.hex()), identity.code)
            self._tables.save_identity("join", held)

    async def _keep_asking(self) -> None:
        await asyncio.sleep(retry.pause(limits.QUICK_REDIAL))
        async for _ in retry.tries():
            if not self.pending():
                return
            with suppress(TielineError):  # The disk may take the next try.
                await self.ask_again()


def _is_for(identity: Identity, code: Code) -> bool:
    return identity.code.id == codes.code_id(code.secret)
