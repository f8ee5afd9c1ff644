"""`send` and `ask` in a CI job. It has only the secret in TIELINE_JOB: no node starts, no file is kept."""

import asyncio
import base64
import json
import os
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tieline import errors, limits
from tieline.cli.frame import Answer, Json
from tieline.rules import entries, names, text
from tieline_proto.link_pb2 import Code, Target
from tieline_relay import retry
from tieline_relay.errors import MeshError, Refused, Unreachable
from tieline_relay.jobs import limits as job_limits
from tieline_relay.keys import DeviceId
from tieline_relay.pairing import codes

T = TypeVar("T")
_FIELDS = ("type", "text", "tldr", "expires", "routine")
_HARMLESS = (*_FIELDS, "to", "attach", "request_id", "queue_if_limited")
_LONGEST_PAUSE = 5.0


def send(request: Json) -> Answer:
    """Returns once the entry is on the disk of its machine, or of a listener that holds it for that."""
    return _run(_Job(request, job_limits.PATIENCE).send())


def ask(request: Json, timeout: float) -> Answer:
    return _run(_Job(request, timeout).ask())


class _Job:
    def __init__(self, request: Json, patience: float) -> None:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        from tieline_relay.jobs.courier import Courier

        code = _secret()
        self._target, self._request = _target(code, request["to"]), _checked(request)
        self._files = _files(request["attach"])
        self._id = request["request_id"] or secrets.token_hex(16)
        self._deadline = time.monotonic() + patience
        machine = DeviceId(self._target.machine.hex())
        self._courier = Courier(code, machine, os.environ.get("TIELINE_CA_FILE", "").strip())

    async def send(self) -> Answer:
        if told := await self._sent(waits=False):
            return Answer(told | {"result": told["result"] | {"held_by": None}})
        to, holder = names.written(self._target.project, self._target.host), self._courier.holder
        result = {"id": None, "to": [to], "type": self._request["type"], "held_by": holder}
        return Answer({"result": result, "text": f"Kept: {self._held()}"})

    async def ask(self) -> Answer:
        if not (sent := await self._sent(waits=True)):
            raise errors.TimedOut(f"No answer yet: {self._held()}")
        async for _ in retry.tries(longest=_LONGEST_PAUSE):
            try:
                if told := await self._exchange({}, waits=True):
                    return Answer(told)
            except Unreachable:
                break
            if time.monotonic() >= self._deadline:
                break
        raise errors.TimedOut(f"No answer to {sent['result']['id']} yet. It is kept, and stays open.")

    def _held(self) -> str:
        days, host = job_limits.HOLD // 86_400, self._target.host
        return (
            f"{host} does not answer, and {self._courier.holder} holds it for {host} for up to {days} days."
        )

    async def _sent(self, *, waits: bool) -> Json | None:
        fields = {**self._request, "to": [self._target.project]}
        return await self._exchange({"send": fields, "files": self._files}, waits=waits)

    async def _exchange(self, asked: Json, *, waits: bool) -> Json | None:
        """None if a listener holds the slip. With `waits`, only once the time is up."""
        body = _encoded({"at": time.time(), "id": self._id, **asked})
        slip, key = await self._persist(lambda: self._courier.write(body))
        answer, is_held = None, False
        async for _ in retry.tries(longest=_LONGEST_PAUSE):
            try:
                answer = await self._persist(lambda: self._courier.deliver(slip, key))
            except Unreachable:
                if not is_held:
                    raise
            is_held = True
            if answer is not None or not waits or time.monotonic() >= self._deadline:
                break
        told: Json | None = None if answer is None else json.loads(answer)
        if told and "error" in told:
            raise errors.named(told["kind"], told["error"], told.get("retry_after", 0))
        return told

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        async for _ in retry.tries(longest=_LONGEST_PAUSE):
            try:
                return await attempt()
            except Unreachable:
                if time.monotonic() >= self._deadline:
                    raise
        raise AssertionError("the tries never end")


def _run(work: Awaitable[Answer]) -> Answer:
    async def translated() -> Answer:
        try:
            return await work
        except Refused as error:
            raise errors.Forbidden(str(error)) from None
        except MeshError as error:
            raise errors.Unavailable(f"{error} It is not known to be kept.") from None

    return asyncio.run(translated())


def _secret() -> Code:
    if not (given := os.environ["TIELINE_JOB"].strip()):
        raise errors.Unauthenticated(
            "TIELINE_JOB is set, but empty, as when a CI keeps its secrets from a fork's pull request. "
            "Nothing was sent."
        )
    try:
        return codes.read_code(codes.Kind.JOB, given)
    except Refused as error:
        raise errors.Unauthenticated(f"TIELINE_JOB: {error}") from None


def _target(code: Code, to: list[str]) -> Target:
    """With no name given, the secret's only project."""
    wanted = [names.parse(name) for name in to]
    found = [
        target
        for target in code.targets
        if all(one.project == target.project and one.host in ("", target.host) for one in wanted)
    ]
    if len(found) != 1 or any(one.id for one in wanted):
        known = names.listed((names.written(each.project, each.host) for each in code.targets), 20)
        raise errors.Forbidden(f"This job's secret writes only to {known}. Name one.")
    return found[0]


def _checked(request: Json) -> Json:
    """What would be refused only when a sleeping machine wakes, long after the job, is refused now."""
    for name, value in request.items():
        if name not in _HARMLESS and (value or name == "branch"):
            raise errors.Forbidden(f"A job cannot use --{name.removesuffix('s' * (name == 'choices'))}.")
    if (kind := entries.checked_type(request["type"])) == "ANSWER":
        raise errors.Forbidden("A job reads nothing, so it has nothing to answer. Send a FACT.")
    _encoded(request)
    text.check(request["text"], request["tldr"])
    if len(request["request_id"]) > limits.REQUEST_ID or not request["request_id"].isprintable():
        raise errors.Invalid(f"A request id is one line of at most {limits.REQUEST_ID} characters.")
    return {name: request[name] for name in _FIELDS if name in request} | {"type": kind}


def _files(paths: list[str]) -> list[tuple[str, str]]:
    if len(paths) > limits.ATTACHMENTS:
        raise errors.TooLarge(f"An entry is limited to {limits.ATTACHMENTS} attachments. Send an archive.")
    files, room = [], job_limits.FILES_BYTES
    for path in paths:
        if not (os.path.isfile(path) and os.path.basename(path).isprintable()):
            raise errors.Invalid(f"{path} is not a regular file with a plain name. Check the path.")
        with open(path, "rb") as file:
            data = file.read(room + 1)
        if (room := room - len(data)) < 0:
            raise errors.TooLarge(
                f"A job's files are limited to {job_limits.FILES_BYTES >> 20} MiB in all. Send less."
            )
        files.append((os.path.basename(path), base64.b64encode(data).decode()))
    return files


def _encoded(request: Json) -> bytes:
    try:
        return json.dumps(request, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise errors.Invalid("An argument is not UTF-8 text. Convert it, or attach it as a file.") from None
