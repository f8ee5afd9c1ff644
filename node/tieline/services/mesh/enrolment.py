"""This node's part in one mesh, from the moment it enters to the moment it is out."""

from contextlib import suppress

from tieline.errors import Unavailable
from tieline.services.mesh.redeeming import redeem
from tieline.services.mesh.replication.expelling import expel_job
from tieline.services.mesh.replication.lanes import Lanes
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.mesh.replication.replica import Replication
from tieline.store.database import MEMORY
from tieline.store.roster import RosterStore
from tieline_relay import limits
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, fingerprint
from tieline_relay.membership import Member, Membership, Standing
from tieline_relay.net.dialler import Dialler
from tieline_relay.net.hub import Hub
from tieline_relay.records import Token
from tieline_relay.spool.sqlite import SqliteSpool
from tieline_relay.sync.journal import NotStored

FATES = {
    Standing.MEMBER: "is in the mesh",
    Standing.LEFT: "left the mesh",
    Standing.EXPIRED: "has an expired token",
    Standing.LAPSED: "was admitted and has not come",
    Standing.REVOKED: "was revoked",
}


class Enrolment:
    def __init__(
        self,
        mailroom: Mailroom,
        tables: RosterStore,
        keys: DeviceKeys,
        mesh: MeshId,
        spool: str,
    ) -> None:
        self.keys = keys
        self.spool_fault = ""
        self._mailroom = mailroom
        lanes = Lanes(mailroom, keys.device, lambda: self.me)
        try:
            self.spool = SqliteSpool(spool)
        except NotStored as error:  # It holds only copies, so its loss must not stop this node's own mail.
            self.spool, self.spool_fault = SqliteSpool(MEMORY), str(error)
        self.hub: Hub = Hub(
            *(keys, mesh, tables, self.spool, lanes),
            now=mailroom.ctx.now,
            redeem=lambda request, now: redeem(self.hub, tables, request, now),
            on_membership=self._follow,
        )
        self.hub.slips.serve = lambda job, request, held: mailroom.serve_job(job, request, held)
        self.replication = Replication(mailroom, lanes, self.hub.exchange, self.hub.wake, self.hub.linger)
        self.dialler = Dialler(self.hub, mailroom.ctx.settings.ca_file, tables.tunnels())
        self._standings: dict[DeviceId, Standing] = {}
        self._tokens: dict[DeviceId, Token] = {}

    def _note_adopter(self, *, new: bool) -> None:
        """Only an offer that is made through SSH names no address.

        Any admin can sign this machine another token, so with two issuers neither is taken for the adopter.
        """
        ctx, identity = self._mailroom.ctx, RosterStore(self._mailroom.ctx.store).identity("member")
        over_ssh = identity and identity.code.device.hex() == self.keys.device and not identity.code.contacts
        tokens = [
            token for token in self.hub.roster.facts.tokens.values() if token.device == self.keys.device
        ]
        issuers = {token.issuer.device if token.issuer else "" for token in tokens}
        adopter, known = issuers.pop() if over_ssh and len(issuers) == 1 else "", ctx.tables.trust.adopter()
        if adopter != known and (new or not known):
            with suppress(Unavailable), ctx.store.transaction():
                ctx.tables.trust.set_adopter(adopter)

    def open(self, *, new: bool) -> None:
        self._note_adopter(new=new)
        self._mailroom.ctx.journal_grew.callbacks.append(self._hurry)
        if not new:
            self._standings = {device: member.standing for device, member in self.hub.view().devices.items()}
        self.hub.tick()
        self._follow(self.hub.view())

    def close(self) -> None:
        self.dialler.halt()
        self.hub.close()
        self._mailroom.ctx.journal_grew.callbacks.remove(self._hurry)
        self.replication.close()
        self.spool.close()

    @property
    def me(self) -> Member:
        return self.hub.view().members[self.keys.device]

    def others(self) -> list[Member]:
        """The other members, relays included. A node that is out of the mesh has none."""
        if self.me.standing is not Standing.MEMBER:
            return []
        members = self.hub.view().members.values()
        return [m for m in members if m.standing is Standing.MEMBER and m.device != self.keys.device]

    def give_up(self, why: str) -> None:
        """Tells the writers of what is unsent that it will stay so."""
        unsent = self.replication.unsent()
        with self._mailroom.ctx.store.transaction():
            for device, after in unsent.items():
                self._mailroom.bounces.cut_off(device, after, why)

    async def settle(self, seconds: float) -> bool:
        """Whether, in time, every open link had a moment with nothing left to move."""
        for peer in self.hub.links:
            self.hub.exchange.settle(peer)
        self.hub.wake()
        return await self.hub.within(seconds, lambda: all(map(self.hub.exchange.idle, self.hub.links)))

    def _hurry(self) -> None:
        self.dialler.hurry(rested=limits.QUICK_REDIAL)

    def _follow(self, view: Membership) -> None:
        self.dialler.review()
        news = [m for device, m in view.devices.items() if self._standings.get(device) is not m.standing]
        with suppress(Unavailable, NotStored):  # The next change of the roster tries again.
            with self._mailroom.ctx.store.transaction():
                self._note_changes(view)
                for member in news:
                    who = "This machine" if member.device == self.keys.device else member.host
                    about = f"{member.role}, {fingerprint(member.device)}"
                    self._mailroom.journal.note("pairing", f"{who} ({about}) {FATES[member.standing]}.")
                for job in view.jobs.values():
                    if job.standing is Standing.REVOKED:
                        expel_job(self._mailroom, job)
            if self.me in news and self.me.standing is not Standing.MEMBER:
                self.give_up(f"this machine {FATES[self.me.standing]}")
            self._standings |= {member.device: member.standing for member in news}
            self._tokens = {device: member.token for device, member in view.members.items()}

    def _note_changes(self, view: Membership) -> None:
        for device, old in self._tokens.items():
            member, journal = view.members[device], self._mailroom.journal
            if old.host != member.token.host:
                journal.note("pairing", f"{old.host} is called {member.host} now.")
            if old.role is not member.role:
                journal.note("pairing", f"{member.host} has the role {member.role} now.")
