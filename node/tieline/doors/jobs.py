"""The door for CI jobs. A job may write to the projects in its token, and get the answer to what it asked.

All jobs of one secret write as one seat. Each names its entry by a request id of its own, and nothing else
finds an answer.
"""

import base64
import json
from dataclasses import dataclass
from typing import Any

from tieline import limits
from tieline.doors import messages, methods, refusals, staging, text
from tieline.doors.api import Api
from tieline.doors.callers import Caller
from tieline.doors.methods import METHODS
from tieline.doors.node import Node
from tieline.errors import Forbidden, Invalid, NotFound, OverBudget, TimedOut, Unavailable, describe
from tieline.rules import entries, names
from tieline.rules.delivery import Stage
from tieline.services.seats.rooms import MAIN
from tieline_proto import node_pb2 as api
from tieline_relay.errors import Unreachable
from tieline_relay.jobs import limits as job_limits
from tieline_relay.jobs.slips import scope
from tieline_relay.membership import Member

Json = dict[str, Any]
_OLDEST = job_limits.HOLD + limits.DAY  # Older than any that is held, and far short of a prune.


@dataclass
class Door:
    node: Node
    service: Api

    async def serve(self, job: Member, request: bytes, held: float | None) -> bytes:
        try:
            return json.dumps(await self._serve(job, messages.parse_object(request), held or 0)).encode()
        except Exception as error:
            refusal = refusals.refusal(self.node, error)
        if held is not None and isinstance(refusal, Unavailable | OverBudget):
            raise Unreachable(str(refusal))  # The job may have been told that it is kept.
        return json.dumps(describe(refusal)).encode()

    async def _serve(self, job: Member, slip: Json, held: float) -> Json:
        core = self.node.core
        caller = Caller(lambda: core.seats.of_job(job.token.host, job.device))
        match slip:
            case {"at": float(at)} if not at > core.ctx.now() - _OLDEST:
                raise Invalid("The request is dated over a week ago. Check the job's clock.")
            case {"at": float(), "id": str(key), "send": dict(fields), "files": list(files)} if key:
                asked = self._allowed(job, key, messages.from_json(fields, api.SendRequest()), held)
                return await self._send(job, caller, asked, files)
            case {"at": float(), "id": str(key)} if key.isprintable():
                return await self._answer(job, caller, key)
        raise Invalid("The job's request is malformed. Give it the version of tieline that the mesh runs.")

    def _allowed(self, job: Member, key: str, asked: api.SendRequest, held: float) -> api.SendRequest:
        """A new request, so that no field that is added later is open to jobs."""
        me, project = self.node.core.ctx.peers.me(), "".join(asked.to)
        if not names.is_name(project) or scope(me.device, project) not in job.rooms:
            raise Forbidden("This job's secret is not for that project.")
        if entries.checked_type(asked.type) == "ANSWER":
            raise Forbidden("A job reads nothing, so it has nothing to answer. Send a FACT.")
        return api.SendRequest(
            type=asked.type,
            text=asked.text,
            tldr=asked.tldr,
            to=[names.written(project, me.name)],
            room=MAIN,
            request_id=key,
            expires=asked.expires and max(asked.expires - held, 0.001),
            routine=asked.routine,
            queue_if_limited=True,
        )

    async def _send(self, job: Member, caller: Caller, asked: api.SendRequest, files: list[Any]) -> Json:
        async with staging.folder(self.node.home, job.device, asked.request_id) as folder:
            for number, file in enumerate(files[: limits.ATTACHMENTS + 1]):  # The send refuses one too many.
                name, data = _file(file)
                (path := staging.place(folder, number, name)).write_bytes(data)
                asked.attach.append(str(path))
            sent = await self.service.call(METHODS["Send"], caller, asked)
        await self._check_taken(caller, sent.id)
        # Who else sits here, and what they are doing, is not the job's to know.
        told = api.Sent(id=sent.id, ts=sent.ts, sender=sent.sender, to=asked.to, type=sent.type, room=MAIN)
        told.parked = sent.parked
        return _shown("Send", told)

    async def _answer(self, job: Member, caller: Caller, key: str) -> Json:
        """With no result, there is no answer yet."""
        core = self.node.core
        if not (sent := core.ctx.tables.requests.get(names.job_seat(job.token.host, job.device), key)):
            raise NotFound("The machine no longer knows that question. Ask again.")
        await self._check_taken(caller, sent.entry)
        try:
            answer = await self.service.call(
                METHODS["AwaitAnswer"], caller, api.AwaitRequest(id=sent.entry, timeout=0.001, peek=True)
            )
        except TimedOut:
            return {}
        shown = _shown("AwaitAnswer", answer)
        answer.ClearField("attachments")
        answer.ClearField("commits")
        return {**shown, "text": _shown("AwaitAnswer", answer)["text"]}  # It can get neither.

    async def _check_taken(self, caller: Caller, entry: str) -> None:
        trace = await self.service.call(METHODS["Status"], caller, api.EntryRequest(id=entry))
        if trace.recipients and all(each.state == Stage.UNDELIVERABLE for each in trace.recipients):
            raise Forbidden(f"{entry} reached nobody. {trace.recipients[0].explanation}")


def _file(file: object) -> tuple[str, bytes]:
    match file:
        case [str(name), str(data)]:
            try:
                return name, base64.b64decode(data)
            except ValueError:
                pass
    raise Invalid("One of the job's files is malformed.")


def _shown(method: str, result: Any) -> Json:
    return {"result": messages.to_json(result), "text": methods.render(method, result, text.SHELL)}
