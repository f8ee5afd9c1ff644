"""A device's desk for slips: it serves those that are for it, and holds the others for their machines."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from weakref import WeakKeyDictionary

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Frame, Slip, SlipAnswer
from tieline_relay.errors import PeerFault, Unreachable
from tieline_relay.jobs import limits, slips
from tieline_relay.keys import DeviceId, DeviceKeys
from tieline_relay.membership import Member
from tieline_relay.net.link import Link
from tieline_relay.net.wire import TurnedAway
from tieline_relay.records import Role
from tieline_relay.roster import Roster
from tieline_relay.sync.journal import NotStored
from tieline_relay.tables import MeshTables

# Takes a job, its request, and the seconds for which a listener has held that, if one does.
# It gives the answer, or raises Unreachable if the request must come again.
Serve = Callable[[Member, bytes, float | None], Awaitable[bytes]]


async def not_serving(job: Member, request: bytes, held: float | None) -> bytes:
    raise Unreachable("it takes no request of a job now")


class SlipDesk:
    def __init__(
        self, keys: DeviceKeys, roster: Roster, tables: MeshTables, links: Mapping[DeviceId, Link]
    ) -> None:
        self.serve: Serve = not_serving
        self._keys, self._roster, self._tables, self._links = keys, roster, tables, links
        self._news = asyncio.Event()
        self._passed = WeakKeyDictionary[Link, dict[bytes, float]]()  # when each unanswered one went down it
        self._serving: dict[bytes, asyncio.Task[None]] = {}

    async def ask(self, slip: Slip, now: float) -> SlipAnswer:
        """A slip straight from a job. It is on disk before the job is told that it is held."""
        if slip.ByteSize() > limits.MAX_SLIP_BYTES:
            raise PeerFault("a slip is too large")
        slip.held_ms = 0
        job, machine = slips.judge(self._roster, slip, now), DeviceId(slip.machine)
        if not slip.sealed:
            return SlipAnswer(keys=self._roster.view(now).members[machine].keys.to_proto())
        try:
            if machine == self._keys.device:
                return await self._answer(job, slip, None)
            answer = await self._hold(slip, now)
        except (Unreachable, NotStored) as error:
            raise TurnedAway(link_pb2.REASON_BUSY) from error
        if answer.HasField("refusal"):
            raise TurnedAway(answer.refusal)
        return answer

    def refresh(self, now: float) -> None:
        """A link is up, time has passed, or another process has held or answered a slip."""
        self._news.set()
        if self._roster.view(now).jobs:
            with suppress(NotStored):
                for machine in self._tables.machines_with_slips(self._roster.mesh):
                    self._pass_on(machine, now)

    def passed_on(self, link: Link, slip: Slip, now: float) -> None:
        """A slip for this device, from the listener that holds it."""
        name = slips.slip_id(slip)
        is_guest = self._roster.view(now).members[link.peer].role is Role.GUEST
        is_crowded = len(self._serving) >= limits.MAX_SERVING
        if slip.machine == self._keys.device and not (is_guest or is_crowded or name in self._serving):
            self._serving[name] = asyncio.create_task(self._serve_held(link, slip, now))
            self._serving[name].add_done_callback(lambda _: self._serving.pop(name))

    def answered(self, link: Link, answer: SlipAnswer, now: float) -> None:
        if self._passed.get(link, {}).pop(answer.slip, None) is None:
            return
        if answer.ByteSize() > limits.MAX_SLIP_BYTES:
            raise PeerFault("the answer to a slip is too large")
        with suppress(NotStored):  # It is passed on again, and a repeat does nothing twice.
            self._tables.answer_slip(self._roster.mesh, answer)
            self._news.set()
            self._pass_on(link.peer, now)

    def close(self) -> None:
        for task in self._serving.values():
            task.cancel()

    async def _answer(self, job: Member, slip: Slip, held: float | None) -> SlipAnswer:
        request, key = slips.read(self._keys, slip)
        return SlipAnswer(sealed=slips.seal_answer(key, await self.serve(job, request, held)))

    async def _serve_held(self, link: Link, slip: Slip, now: float) -> None:
        try:
            answer = await self._answer(slips.judge(self._roster, slip, now), slip, slip.held_ms / 1000)
        except TurnedAway as refusal:
            answer = SlipAnswer(refusal=refusal.reason)
        except PeerFault:
            answer = SlipAnswer(refusal=link_pb2.REASON_WRONG_CODE)
        except Unreachable:
            return
        answer.slip = slips.slip_id(slip)
        link.send(Frame(slip_answer=answer))

    async def _hold(self, slip: Slip, now: float) -> SlipAnswer:
        mesh, name, machine = self._roster.mesh, slips.slip_id(slip), DeviceId(slip.machine)
        if not self._tables.hold_slip(mesh, name, slip, now):
            raise TurnedAway(link_pb2.REASON_SLIPS_FULL)
        self._pass_on(machine, now)
        # The machine may be linked to another process of this relay, which takes a moment too.
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.ANSWER_WAIT if machine in self._links else 1):
                while not (answer := self._tables.take_slip_answer(mesh, name)):
                    self._news.clear()
                    await self._news.wait()
                return answer
        return SlipAnswer(held=True)

    def _pass_on(self, machine: DeviceId, now: float) -> None:
        """The oldest first, and only a few at a time, as a link's queue is in memory."""
        if not (link := self._links.get(machine)):
            return
        mesh, earlier = self._roster.mesh, self._passed.get(link, {})
        self._passed[link] = passed = {}
        for name, since in self._tables.slips_for(mesh, machine, limits.UNDER_WAY):
            is_fresh = name in earlier and time.monotonic() < earlier[name] + limits.REPEAT
            if is_fresh or (name in earlier and link.wire.held):
                passed[name] = earlier[name]
            elif slip := self._tables.slip(mesh, name):
                slip.held_ms = max(0, round((now - since) * 1000))
                link.send(Frame(slip=slip))
                passed[name] = time.monotonic()
