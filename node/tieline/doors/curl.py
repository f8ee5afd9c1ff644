"""The routes for curl. Each is a send, by the seat whose token it carries."""

from dataclasses import replace

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tieline.doors import callers, messages, web
from tieline.doors.api import Api
from tieline.doors.methods import METHODS
from tieline.doors.node import Node
from tieline.errors import Forbidden, Invalid, OverBudget
from tieline.rules import names
from tieline.store.seats import Seat
from tieline_proto.node_pb2 import SendRequest

_KEYS = {
    "text": "text",
    "tldr": "tldr",
    "type": "type",
    "re": "re",
    "confirmInterruptTurn": "interrupt",
    "queueIfLimited": "queue_if_limited",
}
_QUEUE = replace(METHODS["Send"], handler=lambda on, asked: on.core.sending.send(on.seat, asked, own=True))


def routes(node: Node, api: Api) -> list[Route]:
    def seat_named(typed: str) -> str:
        return next((seat.name for seat in node.core.ctx.tables.seats.by_session(typed.strip())), typed)

    def check_own(seat: Seat, typed: str, what: str) -> None:
        own = (seat.name, seat.name.partition("#")[2], node.core.presence.whoami(seat).address)
        had = node.core.ctx.tables.seats.by_session(typed.strip())
        if typed.strip().casefold() not in own and all(other.name != seat.name for other in had):
            raise Forbidden(
                f"{what} must name the token's own session, {seat.name}. A token is good for no other."
            )

    async def send(request: Request) -> Response:
        headers, path = request.headers, request.path_params
        caller = callers.of_token(node, headers.get("authorization", ""))
        if "x-amc-source-session-id" in headers:
            check_own(caller.seat(), headers["x-amc-source-session-id"], "X-AMC-Source-Session-Id")
        if "own" in path:
            check_own(caller.seat(), path["own"], "This route")
        asked = _parse(await web.body(request))
        asked.request_id = headers.get("x-client-request-id", "")
        if "room" in path:
            asked.room = path["room"]
        elif "own" in path:
            asked.MergeFrom(SendRequest(direct=True, to=[caller.seat().name], type=asked.type or "FACT"))
        else:
            asked.MergeFrom(SendRequest(direct=True, to=[seat_named(path["seat"])]))
        if "room" in path and not asked.type:
            raise Invalid("A broadcast needs a type. Add QUESTION, ANSWER, FACT or REQUEST.")
        try:
            sent = await api.call(_QUEUE if "own" in path else METHODS["Send"], caller, asked)
        except OverBudget as error:
            words = str(error).replace("--queue-if-limited", "queueIfLimited")
            raise OverBudget(words, error.retry_after) from None
        return JSONResponse(messages.to_json(sent), 202 if sent.parked else 200)

    paths = ("/sessions/{seat}/peer-message", "/session/{own}/queue", "/rooms/{room}/broadcast")
    return [Route(path, send, methods=["POST"]) for path in paths]


def _parse(body: bytes) -> SendRequest:
    fields = messages.parse_object(body)
    for key in fields.keys() - _KEYS:
        raise Invalid(f"The body has an unknown key {key[:64]!r}. {names.near(key[:64], _KEYS)}")
    return messages.from_json({_KEYS[key]: value for key, value in fields.items()}, SendRequest())
