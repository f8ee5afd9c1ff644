"""An addressed entry's files go only to its addressees' machines. Any other reader asks for them."""

import asyncio
import math
from dataclasses import dataclass, field

from tieline import limits
from tieline.errors import NotFound, TimedOut
from tieline.rules import budget
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.index import Entries
from tieline.services.journal import FILES, Journal
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.journal import Audience, Piece
from tieline_proto.events_pb2 import Event, Want

_ASK_AGAIN = 60.0  # Seconds.
_SILENCE, _PATIENCE = 5.0, 40.0  # Seconds that a reader waits for the next chunk, and for all.
_RATE = budget.Rate(limits.ATTACHMENTS * limits.ATTACHMENT, 4 << 20)  # Bytes that one device may ask for.


@dataclass
class Wants:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    attachments: Attachments
    _asked_at: dict[str, float] = field(default_factory=dict)
    _gone: set[str] = field(default_factory=set)

    async def complete(self, filed: Filed) -> None:
        """Returns once all of the entry's files are here."""
        files, loop = self.entries.body(filed).attachments, asyncio.get_running_loop()
        total, had = sum(file.size for file in files), -1
        deadline = give_up = loop.time() + _PATIENCE
        while (have := sum(map(self.attachments.arrived, files))) < total:
            if filed.author == HERE or filed.id in self._gone or not self.directory.is_member(filed.author):
                raise NotFound(
                    "The files are not here, and their sender can no longer supply them. Ask for them anew."
                )
            if had < 0:
                await self.ctx.store.write(lambda: self.ask(filed))
            if have > had:
                had, give_up = have, min(deadline, loop.time() + _SILENCE)
            elif not (
                self.directory.in_contact(filed.author)
                and await self.ctx.journal_grew.wait(give_up - loop.time())
            ):
                host = self.directory.host(filed.author).name
                raise TimedOut(
                    f"Only {have:,} of {total:,} bytes have arrived, and {host} has been asked for the rest. "
                    "Try again when the machines have synced."
                )

    def ask(self, filed: Filed) -> None:
        if abs(self.ctx.now() - self._asked_at.get(filed.id, math.inf)) > _ASK_AGAIN:
            self._asked_at[filed.id] = self.ctx.now()
            self._send(filed, filed.author, Want(entry=filed.id))

    def heard(self, device: str, want: Want) -> None:
        filed = self.ctx.tables.entries.get(want.entry)
        if want.gone:
            self._gone |= {want.entry} if filed and filed.author == device else set()
        elif filed is None:
            self.journal.append(
                Event(want=Want(entry=want.entry, gone=True)), Audience.only([device], None, admins=False)
            )
        elif not filed.author and self.directory.may_have(
            device, self.ctx.tables.journal.audience(filed.seq)
        ):
            self._supply(filed, device)

    def _supply(self, filed: Filed, device: str) -> None:
        entry, tables, now = self.entries.body(filed), self.ctx.tables, self.ctx.now()
        pieces = self.attachments.pieces(filed.id, HERE, entry)
        digests = {digest for file in entry.attachments for digest in file.chunks}
        sources = [found for digest in digests if (found := tables.chunks.latest(digest))]
        if filed.state == "withdrawn" or len(sources) < len(digests):
            self._send(filed, device, Want(entry=filed.id, gone=True))
            return
        spent = budget.level(*tables.buckets.spent(f"wants {device}"), now, _RATE)
        if spent >= _RATE.burst or any(self._is_on_its_way(piece, device) for piece in pieces):
            return
        tables.buckets.spend(f"wants {device}", spent + sum(size for _, size in sources), now)
        audience = Audience.only([device], filed.room, admins=False)
        earlier = [piece for piece in pieces if tables.journal.audience(piece.seq) == audience]
        bulk = self.attachments.bulk
        # The earlier copies go, so that asking again takes no more room.
        self.attachments.send_again(
            entry.attachments, filed.id, audience, lambda: bulk.each(earlier, bulk.drop)
        )

    def _is_on_its_way(self, piece: Piece, device: str) -> bool:
        is_for_it = self.directory.may_have(device, self.ctx.tables.journal.audience(piece.seq))
        return is_for_it and self.ctx.peers.progress(device, FILES, piece.seq) != "delivered"

    def _send(self, filed: Filed, device: str, want: Want) -> None:
        self.journal.append(Event(want=want), Audience.only([device], filed.room, admins=False))
