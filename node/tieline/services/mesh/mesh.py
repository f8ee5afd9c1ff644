"""The node's side of the mesh, wired together. It holds no rule."""

import asyncio
import time
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, cast

from tieline.errors import Conflict, Invalid, Unavailable
from tieline.home import Home
from tieline.services.mesh.adopting import Adopting
from tieline.services.mesh.amending import Amending
from tieline.services.mesh.device import Device, host_name
from tieline.services.mesh.enrolment import FATES
from tieline.services.mesh.inviting import Inviting
from tieline.services.mesh.jobs import JobSecrets
from tieline.services.mesh.joining import Joining
from tieline.services.mesh.leaving import Leaving
from tieline.services.mesh.listening import Listening
from tieline.services.mesh.offering import Adoptee, offer
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.mesh.replication.replica import Replication
from tieline.services.mesh.report import Report
from tieline.services.mesh.revoking import Revoking
from tieline.services.mesh.syncing import Syncing
from tieline.services.peers import Host, Progress
from tieline.settings import Settings
from tieline.store.database import DISK_FAULTS
from tieline_proto import node_pb2 as api
from tieline_relay import limits
from tieline_relay.errors import MeshError, Refused
from tieline_relay.membership import Standing
from tieline_relay.net.dial import authorities
from tieline_relay.net.listener import Reception
from tieline_relay.net.weather import Weather


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Invalid(str(error)) from error
    except MeshError as error:
        raise Unavailable(str(error)) from error


class Mesh:
    """Implements `Peers`, and the mesh's calls of the node's API."""

    def __init__(self, home: Home, mailroom: Mailroom) -> None:
        self._ctx = mailroom.ctx
        self._device = device = Device(home, mailroom)
        self._listening = listening = Listening(device, home, Reception(device.hub_of, Adoptee(device)))
        self._report = report = Report(device, listening)
        self._syncing = Syncing(listening)
        self._inviting = Inviting(device, listening)
        self._job_secrets = JobSecrets(device, self._inviting)
        self._adopting = Adopting(device, report)
        self._joining = Joining(device, report)
        self._revoking = Revoking(device, report)
        self._amending = Amending(device, report)
        self._leaving = Leaving(device, self._joining, self._syncing)
        self._weather = Weather()
        self._configuring = asyncio.Lock()
        self._ticked = time.monotonic()
        self._retry: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await self._listen()
        self._device.start()
        self._joining.resume()

    async def configure(self, settings: Settings) -> None:
        enrolment = self._device.enrolment
        if settings.host and settings.host != self._ctx.settings.host:
            name = host_name(settings.host)
            if enrolment and name not in (enrolment.me.host, enrolment.me.token.host):
                raise Conflict(
                    f"The mesh knows this machine as {enrolment.me.host}. "
                    f"To rename it, run `tieline rename {enrolment.me.host} {name}` on an admin's."
                )
        async with self._configuring:
            with _translated():
                if settings.ca_file:
                    authorities(settings.ca_file)
                await self._listening.apply(settings)
        if enrolment:
            enrolment.dialler.ca_file = settings.ca_file
            enrolment.dialler.review()

    def tick(self) -> None:
        if time.monotonic() - self._ticked < limits.TICK:
            return
        self._ticked = time.monotonic()
        if self._listening.fault and (not self._retry or self._retry.done()):
            self._retry = asyncio.create_task(self._listen())
        if enrolment := self._device.enrolment:
            if self._weather.turned():
                enrolment.hub.drop_links("the network changed, or the machine slept")
                enrolment.dialler.restart()
            enrolment.hub.tick()
            with suppress(Unavailable, *DISK_FAULTS):
                self._listening.announce()
                self._device.tables.forget_joins(self._ctx.now() - limits.JOIN_HOLD)

    async def close(self) -> None:
        await self._joining.stop()
        async with self._configuring:
            await self._device.stop()
            await self._listening.stop()

    @property
    def listening(self) -> str | None:
        return str(self._listening.bound) if self._listening.bound else None

    @property
    def listen_fault(self) -> str | None:
        return self._listening.fault

    @property
    def replication(self) -> Replication | None:
        return self._device.enrolment.replication if self._device.enrolment else None

    def findings(self) -> list[api.Finding]:
        waiting = [
            api.Finding(check="pairing", level="warning", text=told) for told in self._joining.notices()
        ]
        return waiting + self._report.findings()

    def me(self) -> Host:
        if self.replication:
            return self.replication.peers.me()
        return Host("", self._device.own_name, joining=self._joining.pending() is not None)

    def hosts(self) -> Mapping[str, Host]:
        former = self._device.former.hosts
        if not self.replication:
            return former
        present = self.replication.peers.hosts()
        if (standing := self._device.enrolled().me.standing) is not Standing.MEMBER:
            why, served = f"this machine {FATES[standing]}", standing is not Standing.REVOKED
            present = {
                name: replace(host, standing=why, still_served=served) for name, host in present.items()
            }
        return ChainMap(cast(Any, present), former) if former else present

    def jobs(self) -> Mapping[str, Host]:
        return self.replication.peers.jobs() if self.replication else {}

    def progress(self, device: str, lane: int, seq: int) -> Progress:
        if progress := self._device.former.progress(device, lane, seq):
            return progress
        if not self.replication or seq <= self.replication.paired:
            return "unsent"
        return self.replication.peers.progress(device, lane, seq)

    async def invite(self, request: api.InviteRequest) -> api.Code:
        with _translated():
            return await self._job_secrets.make(request) if request.jobs else self._inviting.invite(request)

    async def invites(self, request: api.Empty) -> api.InviteList:
        return self._inviting.listing()

    async def cancel_invite(self, request: api.CancelInviteRequest) -> api.InviteList:
        return self._inviting.cancel(request)

    async def join(self, request: api.JoinRequest) -> api.Paired:
        with _translated():
            return await self._joining.join(request)

    async def offer(self, request: api.OfferRequest) -> api.Code:
        with _translated():
            return offer(self._device, self._listening, request)

    async def adopt(self, request: api.AdoptRequest) -> api.Paired:
        with _translated():
            return await self._adopting.adopt(request)

    async def peers(self, request: api.Empty) -> api.PeerList:
        if self._device.enrolment:
            await self._device.enrolment.hub.check_links()
        listing = self._report.peers()
        listing.notices.extend(self._joining.notices())
        return listing

    async def confirm_peers(self, request: api.Empty) -> api.PeerList:
        enrolment = self._device.enrolled()
        if self._device.tables.is_unconfirmed():
            self._device.tables.set_unconfirmed(False)
            self._device.note("The restored roster was confirmed, so this machine sends again.")
            enrolment.replication.resume()
        return await self.peers(request)

    async def sync(self, request: api.SyncRequest) -> api.PeerList:
        await self._joining.ask_again()
        if self._device.enrolment:
            await self._syncing.sync(self._device.enrolment, request.timeout)
            self._device.member()  # Only now, as dialling can bring the news that it is out, or kept.
        return await self.peers(api.Empty())

    async def revoke(self, request: api.RevokeRequest) -> api.Revoked:
        with _translated():
            return await self._revoking.revoke(request)

    async def rename(self, request: api.RenameRequest) -> api.Amended:
        with _translated():
            return await self._amending.rename(request)

    async def set_role(self, request: api.RoleRequest) -> api.Amended:
        with _translated():
            return await self._amending.set_role(request)

    async def leave(self, request: api.LeaveRequest) -> api.Done:
        with _translated():
            return await self._leaving.leave(request)

    async def recovery_key(self, request: api.RecoveryKeyRequest) -> api.Key:
        return api.Key(key=self._device.recovery.hand_over(self._device.mesh, remove=request.remove))

    async def tunnel(self, request: api.Empty) -> api.TunnelSocket:
        async with self._configuring:
            return api.TunnelSocket(path=await self._listening.tunnel())

    async def _listen(self) -> None:
        async with self._configuring:
            await self._listening.attempt()
