"""`logs`, `stop`, `approve` and `deny`, wherever the run or dialog is."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass

from tieline import limits
from tieline.errors import Conflict, Forbidden, Invalid, NotFound, TimedOut
from tieline.rules import dialogs, names, text
from tieline.rules.dialogs import Standing
from tieline.rules.names import HERE, Place
from tieline.rules.runs import State
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.oncall.errands import Errands
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Errand

_FOLLOW_HERE, _FOLLOW_THERE = 0.3, 3.0  # Seconds between two looks at a log.


@dataclass
class Commands:
    ctx: Context
    directory: Directory
    entries: Entries
    errands: Errands

    async def answer(self, request: api.VerdictRequest, *, allow: bool) -> api.Dialog:
        service, table = self.errands.dialogs, self.ctx.tables.dialogs
        service.check_open(dialog := service.find(request.id))
        errand = Errand(kind="approve" if allow else "deny", subject=dialog.id, task=request.task and allow)
        errand.text = text.line(request.reason, "reason")
        errand.digest = dialogs.digest(dialog.seat, dialog.tool, dialog.input)
        await self.errands.run(dialog.device, errand)
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.ERRAND_WAIT):
                while (dialog := table.get(dialog.id, dialog.device) or dialog).state in dialogs.WAITING:
                    await service.changed.wait()
        if dialog.state in dialogs.WAITING:
            raise TimedOut("The session has not taken your answer yet. A yes is void after a minute.")
        if dialog.state is Standing.CLOSED:
            raise Conflict(f"The dialog {dialog.id} closed before its session took your answer.")
        return service.view(dialog)

    async def stop(self, reader: Seat, request: api.StopRequest, *, is_person: bool) -> api.Done:
        if bool(request.seat.strip()) == request.all:
            raise Invalid("Name one run, or stop all.")
        place = Place(HERE, "") if request.all else self._find(reader, request.seat)
        if not is_person:
            self._check_reader(reader, place)
        seats = (await self.errands.run(place.device, Errand(kind="stop", subject=place.seat))).text.split()
        if not seats:
            return api.Done(notices=["Nothing is running or queued there."])
        listed = names.listed(self.directory.name(Place(place.device, seat)) for seat in seats)
        has_ended = not place.device and await self._until_ended(seats)
        return api.Done(notices=[f"{'Stopped' if has_ended else 'Stopping'} {listed}."])

    async def logs(
        self, reader: Seat, request: api.LogsRequest, *, is_person: bool
    ) -> AsyncGenerator[api.RunLog]:
        place = self._find(reader, request.seat)
        if names.is_project(place.seat):
            raise Invalid(f"{request.seat.strip()} is a project. Name a run's seat, or the id of its ask.")
        if not is_person:
            self._check_reader(reader, place)
        position = int(request.after) if request.HasField("after") and 0 <= request.after < 2**53 else None
        while True:
            piece = await self.errands.run(
                place.device, Errand(kind="logs", subject=place.seat, position=position)
            )
            position, is_last = piece.position, not piece.more and (piece.ended or not request.follow)
            if piece.text or is_last:
                resume = piece.resume if is_last and piece.resume else None
                yield api.RunLog(
                    seat=self.directory.name(place), text=piece.text, position=position, resume=resume
                )
            if is_last:
                return
            if not piece.more:
                await asyncio.sleep(_FOLLOW_THERE if place.device else _FOLLOW_HERE)

    async def _until_ended(self, seats: list[str]) -> bool:
        def is_closing(seat: str) -> bool:
            return bool((run := self.ctx.tables.runs.of_seat(seat)) and run.state is State.CLOSING)

        with suppress(TimeoutError):
            async with asyncio.timeout(limits.ERRAND_WAIT):
                for seat in seats:
                    while is_closing(seat):
                        await self.errands.control.book.changed.wait()
        return not any(map(is_closing, seats))

    def _find(self, reader: Seat, typed: str) -> Place:
        """A run's seat or a project. Hex digits are an entry's id, unless a project has that name."""
        word, tables = typed.strip().lower(), self.ctx.tables
        if not re.fullmatch("[0-9a-f]{1,16}", word) or tables.on_call.of_project(word):
            places = self.directory.resolve(typed)
            places = [place for place in places if tables.on_call.at(place)] or places
            places = [place for place in places if place.device == HERE] or places
        else:
            filed = self.entries.find(reader, word)
            known = [filed.sender, *(one.place for one in self.entries.deliveries(filed.id) if one.meant)]
            places = [place for place in known[::-1] if self._is_run(place)]
            places = [place for place in places if place != filed.sender] or places
            if not places:
                raise NotFound(
                    f"No agent on call is known to have {filed.id}. See `tieline status {filed.id}`."
                )
        if len(places) > 1:
            raise Conflict(f"That is several. Name one: {names.listed(map(self.directory.name, places))}.")
        return places[0]

    def _check_reader(self, reader: Seat, place: Place) -> None:
        """A log tells of every ask that the run was given, so sending it one more must not open it."""
        if not place.seat or names.is_project(place.seat):
            raise Forbidden("Only the person may stop many runs at once. Name one, by the id of its ask.")
        if not self._is_run(place):
            return  # Its machine says that it is none.
        asks = self._asks(place)
        if not (asks and all(ask and self.entries.may_read(reader, ask) for ask in asks)):
            name = self.directory.name(place)
            raise Forbidden(f"{name} is only for the person, and for seats that can read its asks.")

    def _asks(self, place: Place) -> list[Filed | None]:
        """None stands for one that is not here. Of another machine's run, the first and the latest."""
        tables = self.ctx.tables
        if not place.device:
            run = tables.runs.of_seat(place.seat)
            return [tables.entries.get(ask.entry) for ask in tables.run_asks.of_run(run.key)] if run else []
        first = tables.entries.starting_with(names.first_ask(place.seat))
        card = tables.remote_runs.get(place)
        latest = [tables.entries.get(card.ask)] if card and card.ask else []
        return [*first, *latest] if first else [None]

    def _is_run(self, place: Place) -> bool:
        return names.is_run(place.seat) if place.device else bool(self.ctx.tables.runs.of_seat(place.seat))
