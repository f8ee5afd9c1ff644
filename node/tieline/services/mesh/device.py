"""This machine as a device: its name, and its entering and going out of a mesh."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from tieline import version
from tieline.errors import Conflict, Forbidden, Invalid, Unavailable
from tieline.home import Home
from tieline.rules import names
from tieline.services.mesh.enrolment import FATES, Enrolment
from tieline.services.mesh.former import Former
from tieline.services.mesh.recovery import RecoveryKeys
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.mesh.restoring import CONFIRM, UNCONFIRMED
from tieline.store.roster import Identity, RosterStore
from tieline_proto.link_pb2 import Code
from tieline_relay import limits
from tieline_relay.keys import DeviceKeys, MeshId, RootKey
from tieline_relay.membership import Standing
from tieline_relay.net.hub import Hub
from tieline_relay.records import Role, is_host
from tieline_relay.roster import Roster


def host_name(typed: str) -> str:
    name = names.checked(typed, "host")
    if not is_host(name):
        raise Invalid(f"A host name is limited to {limits.MAX_HOST} characters. Choose a shorter one.")
    return name


class Device:
    def __init__(self, home: Home, mailroom: Mailroom) -> None:
        self.mailroom = mailroom
        self.ctx = mailroom.ctx
        self.tables = RosterStore(self.ctx.store)
        self.former = Former(self.ctx.store)
        self.recovery = RecoveryKeys(home)
        self.enrolment: Enrolment | None = None
        self._place: tuple[list[str], bytes] | None = None  # Where it listens, once that is known.
        self._home = home
        self._spool = home.file("spool.db")
        self._system_name = socket.gethostname().partition(".")[0]

    def start(self) -> None:
        if (identity := self.tables.identity("member")) and identity.mesh:
            enrolment = self._open(identity.keys, identity.mesh, new=False)
            if enrolment.me.standing is Standing.LEFT:  # It stopped half-way through leaving.
                self.exit()

    async def stop(self) -> None:
        if enrolment := self.enrolment:
            enrolment.close()
            self.enrolment = None
            await enrolment.dialler.stop()

    @property
    def own_name(self) -> str:
        """What the machine calls itself. In a mesh, its token decides."""
        return (
            names.slug(names.slug(self.ctx.settings.host or self._system_name)[: limits.MAX_HOST]) or "host"
        )

    @property
    def mesh(self) -> MeshId | None:
        return self.enrolment.hub.roster.mesh if self.enrolment else None

    def enrolled(self) -> Enrolment:
        if not self.enrolment:
            raise Invalid("This machine is not in a mesh. `tieline invite` or `tieline join` pairs it.")
        return self.enrolment

    def member(self) -> Enrolment:
        enrolment = self.enrolled()
        if (standing := enrolment.me.standing) is not Standing.MEMBER:
            raise Forbidden(f"This machine {FATES[standing]}. Pair it again with a new code.")
        if enrolment.hub.view().needs_upgrade:
            raise Forbidden("The roster has a record from a newer tieline. Upgrade this machine.")
        return enrolment

    def check_may_admit(self) -> None:
        """A machine that is in no mesh may, for it then starts one."""
        if not self.enrolment:
            return
        me = self.member().me
        if me.role is not Role.ADMIN or len(me.token.above()) + 1 >= limits.MAX_CHAIN:
            admins = names.listed(m.host for m in self.enrolment.others() if m.role is Role.ADMIN)
            cause = "too far from the first admin" if me.role is Role.ADMIN else f"a {me.role}"
            step = f"Run this on {admins}." if admins else "No admin is left, so start a new mesh."
            raise Forbidden(f"This machine is {cause}, and cannot admit another. {step}")
        self.check_confirmed()
        if self.enrolment.hub.roster.full:
            raise Conflict(
                f"The roster is at its limit of {limits.MAX_RECORDS:,} records or 64 MiB. Start a new mesh."
            )

    def check_confirmed(self) -> None:
        if self.tables.is_unconfirmed():
            raise Conflict(UNCONFIRMED, fix=CONFIRM)

    def check_free(self) -> None:
        if self.enrolment and (others := self.enrolment.others()):
            company = names.listed(member.host for member in others)
            raise Conflict(
                f"This machine is in a mesh with {company}. Run `tieline leave` first. "
                "To be in both, run `tieline profile add NAME DIR`, and then this in DIR."
            )

    def admin(self) -> Enrolment:
        """This node's enrolment as an admin, in a new mesh if it has none."""
        self.check_may_admit()
        if self.enrolment:
            return self.enrolment
        root, keys = RootKey.generate(), DeviceKeys.generate()
        self.recovery.keep(root)
        try:
            return self.enter(keys, Roster.found(root, keys, self.own_name, self.ctx.now()), [], Code())
        finally:
            if not self.tables.identity("member"):
                self.recovery.remove(root.mesh)

    def enter(self, keys: DeviceKeys, roster: Roster, rooms: Sequence[str], code: Code) -> Enrolment:
        """Takes the place of any mesh that has nobody else in it, and of every pairing under way."""
        self.check_free()
        if self.enrolment:
            self.remember_progress()
            self.exit()
        with self.ctx.store.transaction():
            self.tables.forget_mesh()
            self.tables.save_identity("member", Identity(keys, roster.mesh, code))
            self.tables.save_records(roster.mesh, list(roster.records.values()), [])
            for room in filter(names.is_name, rooms):
                self.ctx.tables.rooms.learn(room)
        return self._open(keys, roster.mesh, new=True)

    def exit(self, *, for_good: bool = True) -> None:
        """Destroys this node's keys and what it carries for others. Its history stays.

        A clone does not go for good: its device lives on elsewhere, and may be restored here.
        """
        enrolment = self.enrolled()
        members = enrolment.hub.view().members.values()
        nodes = [m for m in members if m.role is not Role.RELAY and (for_good or m != enrolment.me)]
        with self.ctx.store.transaction():
            self.former.add_hosts({node.device: node.host for node in nodes})
            self.tables.forget_mesh()
        enrolment.close()
        self.ctx.store.empty_log()
        self.enrolment = None
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.remove(self._spool + suffix)
        self._home.remove_set_aside()
        if len(members) == 1:
            self.recovery.remove(enrolment.hub.roster.mesh)

    def forget_mesh(self) -> None:
        """Destroys the keys of a pairing that is under way."""
        self.tables.forget_mesh()
        self.ctx.store.empty_log()

    def remember_progress(self) -> None:
        """Asked while this node is a member still, and so knows what its carriers hold."""
        with self.ctx.store.transaction():
            self.former.add_lanes(self.enrolled().replication.last_known())

    def announce(self, addresses: list[str], certificate: bytes) -> None:
        """Tells the mesh where this node listens: now, and on entering one."""
        self._place = addresses, certificate
        if self.enrolment and self.enrolment.me.standing is Standing.MEMBER:
            self.enrolment.hub.announce(addresses, certificate, version.__version__)

    def hub_of(self, mesh: MeshId) -> Hub | None:
        return self.enrolled().hub if self.mesh == mesh else None

    def note(self, words: str) -> None:
        with self.ctx.store.transaction():
            self.mailroom.journal.note("pairing", words)

    def _open(self, keys: DeviceKeys, mesh: MeshId, *, new: bool) -> Enrolment:
        self.enrolment = Enrolment(self.mailroom, self.tables, keys, mesh, self._spool)
        self.enrolment.open(new=new)
        if self._place:
            with suppress(Unavailable):  # Each tick announces too.
                self.announce(*self._place)
        return self.enrolment
