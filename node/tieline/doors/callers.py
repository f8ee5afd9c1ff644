"""Who is asking. No request names its own sender: the door that it came through does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from tieline import harness
from tieline.doors.node import Node
from tieline.errors import Forbidden, Unauthenticated
from tieline.local import PROCESS_HEADER
from tieline.services.seats.sessions import Process
from tieline.store.seats import Seat


@dataclass(frozen=True)
class Caller:
    seat: Callable[[], Seat]  # It may take the seat, so it runs inside a write.
    is_user: bool = True  # It came through the Unix socket, so it may use the machine and its files.
    may_be_person: Callable[[], bool] = lambda: False
    key: str = ""  # The same on every attempt at one request.
    is_retry: bool = False


def of_operator(node: Node) -> Caller:
    return Caller(node.core.seats.operator)


def of_token(node: Node, authorization: str) -> Caller:
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Send your seat's token as `Authorization: Bearer`. `tieline env` prints it.")
    node.core.seats.by_token(token := token.strip())
    return Caller(lambda: node.core.seats.by_token(token), is_user=False)


def of_request(node: Node, method: str, headers: Mapping[str, str], *, on_socket: bool) -> Caller:
    """Only on the Unix socket is a process taken at its word."""
    process, authorization = headers.get(PROCESS_HEADER, ""), headers.get("authorization", "")
    if on_socket and process and not authorization:
        caller = _of_process(node, method, Process.parse(process))
    else:
        caller = of_token(node, authorization)
    return replace(caller, key=headers.get("x-tieline-request", ""), is_retry="x-tieline-retry" in headers)


def _of_process(node: Node, method: str, process: Process) -> Caller:
    def seat() -> Seat:
        session = harness.identify(process)
        if "TIELINE_OPERATOR" not in process.env:
            return node.core.attendance.take(session)
        if session.harness and method != "Pending":
            raise Forbidden(
                "The operator is a person, and this is an agent's session. Use your own terminal."
            )
        return node.core.seats.operator()

    def may_be_person() -> bool:
        session = harness.identify(process)
        return not (session.harness or session.key or session.seat)

    return Caller(seat, may_be_person=may_be_person)
