"""Who is asking. No request names its own sender: the door that it came through does."""

from collections.abc import Callable
from dataclasses import dataclass

from tieline import harness
from tieline.doors.node import Node
from tieline.errors import Forbidden, Unauthenticated
from tieline.services.seats.sessions import Process
from tieline.store.tables import Seat


@dataclass(frozen=True)
class Caller:
    seat: Callable[[], Seat]  # It may take the seat, so it runs inside a write.
    is_user: bool = True  # It came through the Unix socket, so it may use the machine and its files.
    may_be_person: Callable[[], bool] = lambda: False


def of_operator(node: Node) -> Caller:
    return Caller(node.core.seats.operator)


def of_token(node: Node, authorization: str) -> Caller:
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Send your seat's token as `Authorization: Bearer`. `tieline env` prints it.")
    node.core.seats.by_token(token := token.strip())
    return Caller(lambda: node.core.seats.by_token(token), is_user=False)


def of_socket(node: Node, method: str, process_header: str, authorization: str) -> Caller:
    if authorization or not process_header:
        return of_token(node, authorization)
    process = Process.parse(process_header)

    def seat() -> Seat:
        session = harness.identify(process)
        if "TIELINE_OPERATOR" not in process.env:
            return node.core.seats.take(session)
        if session.harness and method != "Pending":
            raise Forbidden(
                "The operator is a person, and this is an agent's session. Use your own terminal."
            )
        return node.core.seats.operator()

    def may_be_person() -> bool:
        session = harness.identify(process)
        return not (session.harness or session.key or session.seat)

    return Caller(seat, may_be_person=may_be_person)
