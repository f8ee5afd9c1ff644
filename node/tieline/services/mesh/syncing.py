"""`tieline sync`: dial now, and wait until no link has anything left to move."""

import time
from dataclasses import dataclass

from tieline import durations
from tieline.errors import TimedOut, Unavailable
from tieline.rules import names
from tieline.services.mesh.enrolment import Enrolment
from tieline.services.mesh.listening import Listening
from tieline_relay import limits

# A machine that dials this one cannot be asked to, but it comes by itself within this time of losing a link.
_CALL_BACK = limits.QUICK_REDIAL + 1


@dataclass
class Syncing:
    listening: Listening

    async def run(self, enrolment: Enrolment, seconds: float, *, patient: bool) -> bool:
        """Whether it ended in time. If `patient`, it waits all that time for a first link."""
        hub, dialler, start = enrolment.hub, enrolment.dialler, time.monotonic()

        def left(most: float = seconds) -> float:
            return start + min(most, seconds) - time.monotonic()

        def all_linked() -> bool:
            return all(member.device in hub.links for member in enrolment.others())

        while True:
            dialler.restart()
            await hub.within(left(), lambda: bool(hub.links) or not dialler.dialling)
            # One address that swallows packets does not hold up the links that are open.
            await hub.within(left(min(_CALL_BACK, seconds / 2)), lambda: not dialler.dialling)
            if self.listening.dialled:
                await hub.within(
                    left(min(self.listening.since + _CALL_BACK - start, seconds / 2)), all_linked
                )
            if patient or self.listening.dialled:
                wait = left() if patient else left(_CALL_BACK)
                await hub.within(wait, lambda: bool(hub.links) or not enrolment.others())
            opened = set(hub.links.values())
            if not await enrolment.settle(left()):
                return False
            # A link that had died unnoticed is dialled again.
            if opened <= set(hub.links.values()) or left() <= 0:
                return True

    async def sync(self, enrolment: Enrolment, timeout: float) -> None:
        seconds = durations.checked(timeout) or limits.SYNC_TIME
        in_time = await self.run(enrolment, seconds, patient=bool(timeout))
        hub, others = enrolment.hub, enrolment.others()
        if not in_time:
            busy = names.listed(
                m.host for m in others if m.device in hub.links and not hub.exchange.idle(m.device)
            )
            raise TimedOut(
                f"The link with {busy} was not done after {durations.spoken(seconds)}. "
                "The node goes on with it; see `tieline peers`."
            )
        if others and not hub.links and not hub.view().needs_upgrade:
            problems = {device: line.problem for device, line in enrolment.dialler.lines.items()}
            causes = [f"{m.host}: {problems[m.device].rstrip('.')}" for m in others if problems.get(m.device)]
            cause = names.listed(causes, 3) or f"{names.listed(m.host for m in others)} did not link"
            failure = TimedOut if timeout else Unavailable
            raise failure(
                f"No machine could be reached: {cause}. Mail is kept, and goes out on the next link."
            )
