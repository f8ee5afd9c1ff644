"""Who is asking. No request names its own sender: the door that it came through does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from tieline.doors.node import Node
from tieline.errors import Unauthenticated
from tieline.harness.session import descent, origins
from tieline.harness.session.seating import Seating
from tieline.local import PROCESS_HEADER
from tieline.rules import authority
from tieline.rules.authority import Kind
from tieline.services.seats.sessions import Process
from tieline.store.seats import Seat


@dataclass(frozen=True)
class Caller:
    seat: Callable[[], Seat]  # It may take the seat, so it runs inside a write.
    has_token: bool = False
    is_person: Callable[[], bool] = lambda: False  # It looks at processes, so it is asked only if it matters.
    is_subagent: Callable[[], bool] = lambda: False  # It has its parent's seat, and must leave its mail.
    key: str = ""  # The same on every attempt at one request.
    is_retry: bool = False

    def check(self, least: Kind, what: str) -> None:
        kind = Kind.TOKEN if self.has_token else Kind.AGENT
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
    return Caller(lambda: node.core.seats.by_token(token), has_token=True)


def of_request(node: Node, headers: Mapping[str, str], *, on_socket: bool) -> Caller:
    """Only on the Unix socket is a process taken at its word."""
    process, authorization = headers.get(PROCESS_HEADER, ""), headers.get("authorization", "")
    if on_socket and process and not authorization:
        caller = _of_process(node, Process.parse(process))
    else:
        caller = of_token(node, authorization)
    return replace(caller, key=headers.get("x-tieline-request", ""), is_retry="x-tieline-retry" in headers)


def _of_process(node: Node, process: Process) -> Caller:
    @cache
    def is_person() -> bool:
        return not descent.is_agents(process, node.home, node.harnesses.has)

    def seat() -> Seat:
        if not authority.is_on(process.env.get("TIELINE_OPERATOR", "")):
            seating = Seating(node.core.ctx, node.core.attendance)
            return node.core.attendance.take(seating.of_shell(origins.of_shell(process)).session)
        caller.check(Kind.PERSON, "The operator's seat")
        return node.core.seats.operator()

    caller = Caller(seat, is_person=is_person, is_subagent=lambda: node.subagents.run(process))
    return caller
