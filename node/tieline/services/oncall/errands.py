"""Has another machine do something now, or not at all.

The mesh stores and forwards, but a "yes" or a "stop" must not be done the next morning. So the asker first
gets the time from the other machine, which then acts only within a minute of it, by its own clock.
"""

import asyncio
from dataclasses import dataclass, field

from tieline import errors, limits
from tieline.errors import Conflict, Forbidden, TielineError, TimedOut
from tieline.rules import dialogs, text
from tieline.rules.authority import Power
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.oncall.control import Control
from tieline.services.oncall.dialogs import Dialogs
from tieline.services.seats.directory import Directory
from tieline.services.seats.trust import Trust
from tieline.store.journal import Audience
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Errand, Event


@dataclass
class Errands:
    ctx: Context
    journal: Journal
    directory: Directory
    trust: Trust
    dialogs: Dialogs
    control: Control
    _awaited: dict[tuple[str, str], asyncio.Future[Errand]] = field(default_factory=dict)

    async def run(self, device: str, errand: Errand) -> Errand:
        if device == HERE:
            return await self.ctx.store.write(lambda: self.do(HERE, errand))
        if not self.directory.shares(device, None):
            raise Forbidden("A guest's machine exchanges only mail. Run this on the machine itself.")
        if errand.kind != "logs":
            errand.position = (await self._ask(device, Errand(kind="clock"), "Nothing was done.")).position
        return await self._ask(device, errand, "It is void unless it arrives within a minute.")

    def heard(self, device: str, event: Event) -> None:
        if event.HasField("dialog"):
            return self.dialogs.heard(device, event.dialog, event.at)
        if event.errand.kind == "reply":
            if (waiting := self._awaited.get((device, event.errand.subject))) and not waiting.done():
                waiting.set_result(event.errand)
            return None
        try:
            with self.ctx.store.transaction():
                reply = self.do(device, event.errand)
        except TielineError as error:
            reply = Errand(refusal=type(error).__name__, text=str(error))
        reply.kind, reply.subject = "reply", event.id
        self.journal.append(Event(errand=reply), Audience.only([device], None, admins=False))
        return None

    def do(self, device: str, errand: Errand) -> Errand:
        if errand.kind == "clock":
            return Errand(position=int(self.ctx.now() * 1000))
        if errand.kind == "logs":
            return self.control.log(
                device, errand.subject, errand.position if errand.HasField("position") else None
            )
        if device != HERE and not dialogs.is_fresh(errand.position / 1000, self.ctx.now()):
            raise Conflict("It arrived over a minute after it was given, so it is void.")
        if errand.kind == "stop":
            return Errand(text=" ".join(run.seat for run in self.control.stop(device, errand.subject)))
        if not self.trust.may(device, Power.APPROVE):
            here, there = (self.directory.host(end).name for end in (HERE, device))
            raise Forbidden(f"{there} lacks the power `approve` on {here}. See `tieline trust` there.")
        reason = text.line(errand.text, "reason")
        verdict = api.Verdict(allow=errand.kind == "approve", reason=reason, task=errand.task)
        self.dialogs.answer(errand.subject, verdict, errand.digest, device)
        return Errand()

    async def _ask(self, device: str, errand: Errand, if_silent: str) -> Errand:
        event, host = self.journal.stamp(Event(errand=errand)), self.directory.host(device)
        if not host.has_path:
            raise TimedOut(f"There is no path to {host.name} now. Nothing was done.")
        waiting = self._awaited[device, event.id] = asyncio.Future[Errand]()
        try:
            await self.ctx.store.write(
                lambda: self.journal.append(event, Audience.only([device], None, admins=False))
            )
            reply = await asyncio.wait_for(waiting, limits.ERRAND_WAIT)
        except TimeoutError:
            raise TimedOut(f"{host.name} did not answer. {if_silent}") from None
        finally:
            del self._awaited[device, event.id]
        if reply.refusal:
            raise errors.named(reply.refusal, text.opening(reply.text, limits.LINE))
        return reply
