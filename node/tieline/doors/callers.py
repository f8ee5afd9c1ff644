"""Who is asking. No request names its own sender: the door that it came through does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from tieline.afar import HANDS_HEADER
from tieline.doors.hands import Hands
from tieline.doors.node import Node
from tieline.errors import Unauthenticated
from tieline.harness.session import descent, origins
from tieline.harness.session.seating import Seating
from tieline.local import PROCESS_HEADER
from tieline.rules import authority, containers
from tieline.rules.authority import Kind
from tieline.services.seats.sessions import Process
from tieline.store.seats import Seat


@dataclass(frozen=True)
class Caller:
    seat: Callable[[], Seat]  # It may take the seat, so it runs inside a write.
    is_afar: bool = False  # It has only a token, or a container's socket.
    is_person: Callable[[], bool] = lambda: False  # It looks at processes, so it is asked only if it matters.
    is_subagent: Callable[[], bool] = lambda: False  # It has its parent's seat, and must leave its mail.
    key: str = ""  # The same on every attempt at one request.
    is_retry: bool = False
    hands: Hands | None = None  # What handles its files, if it is afar.

    def check(self, least: Kind, what: str) -> None:
        kind = Kind.TOKEN if self.is_afar else Kind.AGENT
        if least is Kind.PERSON and self.is_person():
            kind = Kind.PERSON
        authority.check(kind, least, what)


def of_operator(node: Node) -> Caller:
    return Caller(node.core.seats.operator, is_person=lambda: True)


def of_token(node: Node, authorization: str) -> Caller:
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Send your seat's token as `Authorization: Bearer`. `tieline env` prints it.")
    node.core.seats.by_token(token := token.strip())
    return Caller(lambda: node.core.seats.by_token(token), is_afar=True)


def of_request(node: Node, headers: Mapping[str, str], *, on_socket: bool) -> Caller:
    """Only on the Unix socket is a process taken at its word."""
    process, authorization = headers.get(PROCESS_HEADER, ""), headers.get("authorization", "")
    if on_socket and process and not authorization:
        caller = _of_process(node, Process.parse(process))
    else:
        caller = of_token(node, authorization)
        if process and _wants_operator(Process.parse(process)):
            caller.check(Kind.PERSON, "The operator's seat")
    key, hands = headers.get("x-tieline-request", ""), node.hands.get(headers.get(HANDS_HEADER, ""))
    return replace(caller, key=key, is_retry="x-tieline-retry" in headers, hands=hands)


def _of_process(node: Node, process: Process) -> Caller:
    is_afar = bool(containers.of(process.cwd))

    @cache
    def is_person() -> bool:
        return not (is_afar or descent.is_agents(process, node.home, node.harnesses.has))

    def seat() -> Seat:
        if not _wants_operator(process):
            seating = Seating(node.core.ctx, node.core.attendance)
            return node.core.attendance.take(seating.of_shell(origins.of_shell(process)).session)
        caller.check(Kind.PERSON, "The operator's seat")
        return node.core.seats.operator()

    caller = Caller(seat, is_afar, is_person, is_subagent=lambda: node.subagents.run(process))
    return caller


def _wants_operator(process: Process) -> bool:
    return authority.is_on(process.env.get("TIELINE_OPERATOR", ""))
