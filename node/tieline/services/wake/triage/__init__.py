"""Triage: the order in which the seats of a room are woken for an ask.

Every seat is in some wave, so a wrong guess costs only time. On any fault all are in the first.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping

from tieline.services.wake.triage import audience, ranking
from tieline.services.wake.triage.backend import TriageError
from tieline.services.wake.triage.command import Command
from tieline.services.wake.triage.ranking import Profile, Waves
from tieline.settings import Settings

log = logging.getLogger(__name__)


class Triage:
    """Follows the settings from one ask to the next."""

    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._command = Command()
        self._faults: dict[tuple[str, ...], str] = {}

    @property
    def enabled(self) -> bool:
        return self._settings().triage != "off"

    @property
    def last_fault(self) -> str | None:
        """Why the back end in use gave no answer. It stands until that back end next gives one."""
        return self._faults.get(_choice(self._settings()))

    async def waves(self, text: str, seats: Mapping[str, Profile]) -> Waves:
        settings, at_once = self._settings(), [frozenset(seats)]
        if not self.enabled or len(seats) < 2 or audience.calls_everyone(text):
            return at_once
        try:
            async with asyncio.timeout(settings.triage_timeout):
                if settings.triage == "command":
                    found = await self._ask_program(settings, text, seats)
                else:
                    found = await asyncio.to_thread(ranking.waves, text, seats)
        except TimeoutError:
            fault = f"no answer in {settings.triage_timeout:g} s; raise triage_timeout"
        except TriageError as error:
            fault = str(error)
        except Exception as error:
            log.exception("the triage back end failed")
            fault = f"{error!r}; see the node's log"
        else:
            self._faults.clear()
            return found
        log.warning("triage wakes every seat at once: %s", fault)
        self._faults = {_choice(settings): fault}
        return at_once

    async def _ask_program(self, settings: Settings, text: str, seats: Mapping[str, Profile]) -> Waves:
        """The program sees only the seats with a focus. Those that it rules out are the last wave."""
        offered = {name: seat.focus for name, seat in seats.items() if seat.focus.strip()}
        if len(offered) < 2:
            return [frozenset(seats)]
        last = await self._command.rule_out(settings.triage_command, text, offered)
        return [wave for wave in (frozenset(seats) - last, last) if wave]


def _choice(settings: Settings) -> tuple[str, ...]:
    return settings.triage, *settings.triage_command
