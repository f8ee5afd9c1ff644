"""Triage: a cheap model weighs an entry against each seat's focus, to spare seats a wake-up.

A needless wake-up costs a turn and a missed one can stall a task, so every failure wakes everyone.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tieline.services.wake.triage.backend import Backend, Choice, TriageError
from tieline.services.wake.triage.command import Command
from tieline.services.wake.triage.local import Local
from tieline.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fault:
    """Why triage gave no answer, and when, in seconds since the epoch."""

    message: str
    at: float


class Triage:
    """Follows the settings from one entry to the next. `last_fault` stands until triage next answers."""

    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._choice: Choice | None = None
        self._backend: Backend | None = None
        self._fault: Fault | None = None

    @property
    def enabled(self) -> bool:
        return self._settings().triage != "off"

    @property
    def last_fault(self) -> Fault | None:
        return self._fault if self._choice == Choice.of(self._settings()) else None

    async def rule_out(self, text: str, candidates: Mapping[str, str]) -> frozenset[str]:
        """The seats not to wake, given each one's focus. Never all of them, and none on any fault."""
        seats = {seat: focus for seat, focus in candidates.items() if focus.strip()}
        if not self.enabled or len(seats) < 2:
            return frozenset()
        timeout = self._settings().triage_timeout
        try:
            async with asyncio.timeout(timeout):
                await self.reload()
                ruled_out = await self._backend.rule_out(text, seats) if self._backend else frozenset()
        except TimeoutError:
            return self._fail(f"no answer in {timeout:g} s; raise triage_timeout or choose a faster back end")
        except TriageError as error:
            return self._fail(str(error))
        except Exception as error:
            log.exception("the triage back end failed")
            return self._fail(f"{error!r}; see the node's log")
        self._fault = None
        return ruled_out if ruled_out < seats.keys() else frozenset()

    async def reload(self) -> None:
        """Drop a back end that the settings no longer name, and with it the model's memory."""
        choice = Choice.of(self._settings())
        if choice == self._choice:
            return
        old, self._backend, self._choice, self._fault = self._backend, _build(choice), choice, None
        if old:
            await old.close()

    async def close(self) -> None:
        if self._backend:
            await self._backend.close()

    def _fail(self, message: str) -> frozenset[str]:
        log.warning("triage wakes every seat: %s", message)
        self._fault = Fault(message, time.time())
        return frozenset()


def _build(choice: Choice) -> Backend | None:
    if choice.kind == "local":
        return Local(choice.model)
    return Command(choice.command) if choice.kind == "command" else None
