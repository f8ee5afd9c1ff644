"""The Node service: which service answers each method. The gRPC, HTTP and MCP doors all go through here."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

from google.protobuf.message import Message

from tieline import durations
from tieline.doors.callers import Caller
from tieline.doors.node import Node
from tieline.errors import Conflict, Forbidden, TielineError, TimedOut, Unavailable
from tieline.services.upkeep import backup
from tieline.services.upkeep.pruning import Pruning
from tieline.store.tables import Seat
from tieline_proto import node_pb2 as api

METHODS = {method.name: method for method in api.DESCRIPTOR.services_by_name["Node"].methods}
WAITING = frozenset({"AwaitAnswer", "Sync"})  # These end if their caller leaves or the node stops.


def request_type(method: str) -> type[Message]:
    found: type[Message] = getattr(api, METHODS[method].input_type.name)
    return found


class Api:
    def __init__(self, node: Node) -> None:
        self._node, self._core, self._write = node, node.core, node.core.ctx.store.write
        core, mesh = node.core, node.mesh
        # Each runs whole, in the transaction that takes the caller's seat.
        self._for_seat: dict[str, Callable[[Seat, Any], Message]] = {
            "Whoami": lambda seat, _: core.presence.whoami(seat),
            "Env": self._env,
            "Release": self._release,
            "Agents": core.presence.agents,
            "Focus": core.collisions.focus,
            "Quiet": core.presence.quiet,
            "Busy": core.presence.busy,
            "Rooms": core.rooms.change,
            "Inbox": core.inbox.read,
            "Unread": core.inbox.put_back,
            "History": core.history.latest,
            "Show": core.history.show,
            "Status": lambda seat, request: core.tracing.status(seat, request.id),
            "Pending": lambda seat, _: core.tracing.pending(seat),
            "Withdraw": lambda seat, request: core.tracing.withdraw(seat, request.id),
            "Working": self._working,
            "Save": self._save,
            "Answer": core.calling.answer,
            "Decline": core.calling.decline,
            "Say": core.calling.say,
            "Hangup": core.calling.hangup,
            "Calls": core.calling.calls,
        }
        self._in_steps: dict[str, Callable[[Caller, Any], Awaitable[Message]]] = {
            "Send": self.send,
            "Reply": partial(self.send, reply=True),
            "AwaitAnswer": partial(self._seated, core.inbox.await_answer),
            "Search": partial(self._seated, core.history.search),
            "Ring": self._ring,
        }
        self.for_machine: dict[str, Callable[[Any], Awaitable[Message]]] = {
            "Up": node.machine.up,
            "Down": node.machine.down,
            "Stats": lambda _: self._write(core.logbook.statistics),
            "Backup": partial(backup.write, node.home, core.ctx.store),
            "Prune": Pruning(core, mesh).prune,
            "Invite": mesh.invite,
            "Join": mesh.join,
            "Offer": mesh.offer,
            "Adopt": mesh.adopt,
            "Peers": mesh.peers,
            "Sync": mesh.sync,
            "Revoke": mesh.revoke,
            "Leave": mesh.leave,
            "RecoveryKey": mesh.recovery_key,
            "Tunnel": mesh.tunnel,
        }

    async def call(self, method: str, caller: Caller, request: Any) -> Any:
        if method in self.for_machine or method == "Save":
            _check_user(caller, method)
        if method in self.for_machine:
            return await self.for_machine[method](request)
        if method in self._in_steps:
            return await self._in_steps[method](caller, request)
        about = request.id if method in ("Show", "Save", "Working") else ""
        return await self._write(lambda: self._for_seat[method](self._seat(caller, about), request))

    def stream(self, method: str, caller: Caller, request: Any) -> AsyncGenerator[Message]:
        if method == "Wait":
            return self._wait(caller, request)
        _check_user(caller, method)
        return self._core.logbook.lines(request)

    async def send(self, caller: Caller, request: api.SendRequest, **how: bool) -> api.Sent:
        if request.attach:
            _check_user(caller, "An attachment")
        sending = self._core.sending
        try:
            return await self._write(lambda: sending.send(self._seat(caller, request.re), request, **how))
        except Unavailable:
            raise
        except TielineError as error:
            refusal = error
            with suppress(TielineError):
                await self._write(lambda: sending.refused(caller.seat(), request, refusal))
            raise

    def _seat(self, caller: Caller, entry: str) -> Seat:
        """A plain shell that turns to an entry which was sent to the operator is the operator."""
        if entry and caller.may_be_person() and self._core.ledger.is_for(self._core.seats.operator(), entry):
            return self._core.seats.operator()
        return caller.seat()

    async def _seated(
        self, service: Callable[[Seat, Any], Awaitable[Message]], caller: Caller, request: Any
    ) -> Message:
        return await service(await self._write(caller.seat), request)

    async def _ring(self, caller: Caller, request: api.RingRequest) -> api.Call:
        seat, rung = await self._write(lambda: (s := caller.seat(), self._core.calling.ring(s, request)))
        return await self._core.calling.verdict(seat, rung)

    async def _wait(self, caller: Caller, request: api.WaitRequest) -> AsyncGenerator[api.Wakeup]:
        timeout, woken = durations.checked(request.timeout), False
        name = (await self._write(caller.seat)).name
        async with aclosing(
            self._core.waking.listen(name, mid_turn=request.mid_turn, timeout=timeout)
        ) as bells:
            async for wakeup in bells:
                woken = True
                yield wakeup
                if request.once:
                    return
        seat = self._core.seats.get(name)
        if seat is None or seat.liveness == "gone":
            raise Conflict(f"The session of {name} has ended, so nothing more wakes it. Its mail is kept.")
        if not woken:
            unread = f" {seat.unread} unread wait in your inbox." if seat.unread else ""
            raise TimedOut(f"Nothing woke you in {durations.spoken(timeout)}.{unread}")

    def _env(self, seat: Seat, _: api.Empty) -> api.Credentials:
        if not seat.token:
            raise Forbidden("The operator has no token. Use `tieline open`.")
        return api.Credentials(url=self._node.url(), token=seat.token, seat=seat.name)

    def _release(self, seat: Seat, _: api.Empty) -> api.Done:
        if not seat.token:
            raise Forbidden("The operator's seat is always there. Leave out --operator.")
        self._core.seats.end(seat)
        return api.Done(notices=[f"{seat.name} is gone. It keeps its mail."])

    def _working(self, seat: Seat, request: api.WorkingRequest) -> api.Done:
        self._core.asks.working(seat, filed := self._core.ledger.find(seat, request.id), request.note)
        return api.Done(notices=[f"You have taken up {filed.id}. That woke nobody; your answer will."])

    def _save(self, seat: Seat, request: api.SaveRequest) -> api.Saved:
        entry = self._core.ledger.body(self._core.ledger.find(seat, request.id))
        return api.Saved(files=self._core.files.save(entry, request.folder))


def _check_user(caller: Caller, what: str) -> None:
    if not caller.is_user:
        raise Forbidden(f"{what} is not open to a seat's token. Use the tieline command.")
