"""Joins the node to its exchange: tells it what is new, and asks it how far each lane has come."""

from collections.abc import Callable
from contextlib import closing
from itertools import product

from tieline.services.mesh.replication.hosts import MeshPeers
from tieline.services.mesh.replication.lanes import Lanes
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.mesh.replication.pace import Pace
from tieline.store.former import LastKnown
from tieline_relay.keys import DeviceId
from tieline_relay.membership import Member, Standing
from tieline_relay.sync.exchange import Exchange
from tieline_relay.sync.limits import FILES, LANES, MAIL


class Replication:
    def __init__(
        self,
        mailroom: Mailroom,
        lanes: Lanes,
        exchange: Exchange,
        wake: Callable[[], None],
        linger: Callable[[], None],
    ) -> None:
        """`wake` is called when there is something to send at once, and `linger` when it may wait."""
        self.paired = lanes.paired
        self.peers = MeshPeers(exchange, mailroom.ctx.now, lambda: lanes.is_unconfirmed)
        self._mailroom = mailroom
        self._ctx = mailroom.ctx
        self._lanes = lanes
        self._exchange, self._wake, self._linger = exchange, wake, linger
        self._seen = lanes.table.end()
        self._pace = Pace()
        self._ctx.journal_grew.callbacks.append(self._journal_grew)
        self._ctx.presence_changed.callbacks.append(self._presence_changed)

    def close(self) -> None:
        self._ctx.journal_grew.callbacks.remove(self._journal_grew)
        self._ctx.presence_changed.callbacks.remove(self._presence_changed)

    def resume(self) -> None:
        """Ends the silence that follows a restore."""
        self._lanes.is_unconfirmed = False
        self._exchange.presence_changed()
        self._wake()

    def set_aside(self) -> dict[str, tuple[int, str]]:
        """For each device, how many of its events were not applied, and the latest reason."""
        return self._lanes.table.asides()

    def confirmed_through(self) -> int:
        """The journal position up to which no standing peer is owed anything."""
        through = self._ctx.tables.journal.head()
        for member in self._standing():
            if (scope := self._lanes.scopes.get(member.device)) is None:
                return min(through, self.paired)
            for lane in LANES:
                with closing(
                    self._lanes.rows(scope, lane, self._exchange.confirmed(member.device, lane))
                ) as rows:
                    if owed := next(rows, None):
                        through = min(through, owed.position - 1)
        return through

    def unsent(self) -> dict[DeviceId, int]:
        """The standing peers for which an entry, a withdrawal or a file is only on this machine.

        With each comes the position after which no entry has reached it or a carrier.
        """
        found = {}
        for device in (member.device for member in self._standing() if member.device in self._lanes.scopes):
            if position := self._first_unsent(device, MAIL, "entry"):
                found[device] = position - 1
            elif self._first_unsent(device, MAIL, "withdrawal") or self._first_unsent(device, FILES, "chunk"):
                found[device] = self._lanes.table.end()
        return found

    def last_known(self) -> list[LastKnown]:
        """How far each lane has come, with its peer or with a carrier."""
        found, end = [], self._lanes.table.end()
        for device, lane in product(self._lanes.scopes, LANES):
            unsent = self._first_unsent(device, lane, "entry" if lane == MAIL else "chunk")
            is_member = self.peers[device].standing == "member"
            confirmed = self._exchange.confirmed(device, lane)
            carried = (unsent - 1 if unsent else end) if is_member else confirmed
            found.append(LastKnown(device, lane, end, confirmed, carried))
        return found

    def give_up(self, upto: int) -> None:
        """Tells the writers of what is about to be pruned, and is not confirmed, that it will not arrive."""
        for member in self._standing():
            confirmed = max(self.paired, self._exchange.confirmed(member.device, MAIL))
            reason = "it was pruned before its machine confirmed it"
            self._mailroom.bounces.cut_off(member.device, confirmed, reason, upto)
        self._exchange.lanes_thinned(self._ctx.now())

    def _first_unsent(self, device: DeviceId, lane: int, kind: str) -> int | None:
        with closing(
            self._lanes.rows(self._lanes.scopes[device], lane, self._exchange.confirmed(device, lane))
        ) as rows:
            positions = (row.position for row in rows if row.kind == kind)
            return next(
                (at for at in positions if self._exchange.progress(device, lane, at) == "unsent"), None
            )

    def _standing(self) -> list[Member]:
        view = self._exchange.roster.view(self._ctx.now())
        members = (view.members[DeviceId(device)] for device in self.peers)
        return [member for member in members if member.standing is Standing.MEMBER and not member.awaited]

    def _presence_changed(self) -> None:
        self._exchange.presence_changed()
        self._linger()

    def _journal_grew(self) -> None:
        seen, self._seen = self._seen, self._lanes.table.end()
        if self._pace.is_urgent(self._lanes.table.news(seen), self._ctx.now()):
            self._wake()
        else:
            self._linger()
