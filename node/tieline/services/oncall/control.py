"""Watching and stopping this machine's runs, for a caller here or a machine that may start them."""

import os
from dataclasses import dataclass

from tieline import limits
from tieline.errors import Forbidden, NotFound
from tieline.home import Home
from tieline.rules import names
from tieline.rules.authority import Power
from tieline.rules.names import HERE
from tieline.rules.runs import State
from tieline.services.context import Context
from tieline.services.runs.book import Book
from tieline.services.seats.directory import Directory
from tieline.services.seats.trust import Trust
from tieline.store.runs import Run
from tieline_proto.events_pb2 import Errand


@dataclass
class Control:
    ctx: Context
    directory: Directory
    trust: Trust
    book: Book

    def stop(self, device: str, target: str, cause: str = "") -> list[Run]:
        """`target` is a seat, `project#`, or empty for every run that the device may stop."""
        tables = self.ctx.tables
        if target and not names.is_project(target):
            found = [self._run(device, target)]
        else:
            if target:
                self._check(device, names.project_of(target))
            owing = filter(None, map(tables.runs.get, {ask.run for ask in tables.run_asks.all_open()}))
            every = {run.key: run for run in (*tables.runs.unfinished(), *owing)}.values()
            found = [run for run in every if target in ("", f"{run.project}#") and self._may(device, run)]
        found = [run for run in found if run.state is not State.ENDED or tables.run_asks.open_of(run.key)]
        cause = cause or f"It was stopped by `tieline stop` on {self.directory.host(device).name}."
        for run in found:
            self.book.close(run, cause)
        return found

    def log(self, device: str, seat: str, position: int | None) -> Errand:
        """One piece, of whole lines. Another machine that names no position gets the last."""
        run, data, size = self._run(device, seat), b"", 0
        home = Home(os.path.dirname(self.ctx.store.path))
        try:
            with open(os.path.join(home.run_folder(run.key), "log"), "rb") as file:
                size = file.seek(0, os.SEEK_END)
                if position is None:
                    position = max(0, size - limits.RUN_LOG_PIECE) if device else 0
                position = file.seek(min(max(0, position), size))
                data = file.read(limits.RUN_LOG_PIECE)
        except OSError:
            position = 0
        is_last = position + len(data) >= size
        data = data if is_last else data[: data.rfind(b"\n") + 1] or data
        piece = Errand(seat=run.seat, text=data.decode(errors="replace"), position=position + len(data))
        piece.more, piece.resume = not is_last, run.resume
        piece.ended = run.state is State.ENDED or (run.state is State.IDLE and not run.attended)
        return piece

    def _run(self, device: str, seat: str) -> Run:
        self._check(device, names.project_of(seat))
        if not ((run := self.ctx.tables.runs.of_seat(seat)) and self._may(device, run)):
            raise NotFound(
                f"{seat[: limits.LINE]} is not the seat of an agent on call. `tieline agents` lists them."
            )
        return run

    def _may(self, device: str, run: Run) -> bool:
        """A runner that a person started is this machine's alone."""
        return device == HERE or (not run.attended and self.trust.may(device, Power.START, run.project))

    def _check(self, device: str, project: str) -> None:
        if not self.trust.may(device, Power.START, project):
            here, there = (self.directory.host(end).name for end in (HERE, device))
            raise Forbidden(f"{there} lacks the power `start` for {project[: limits.NAME]} on {here}.")
