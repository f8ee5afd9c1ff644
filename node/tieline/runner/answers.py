"""Sends a run's answers, each with the commits, the check's result and what the run cost."""

from collections.abc import Mapping
from dataclasses import dataclass

from tieline import limits
from tieline.errors import TielineError
from tieline.rules import runs, text, usage
from tieline.rules.runs import Step
from tieline.runner import threads
from tieline.runner.link import Link
from tieline.runner.log import Log
from tieline.runner.notes import Notes
from tieline.runner.place import Place, Result
from tieline_proto import node_pb2 as api

_CLOSING = "The agent ended its turn without an answer. This is its closing message:"
_SILENT = "The agent ended its turn without an answer, and said nothing."
_LONGEST = limits.TEXT_BYTES - 32 * 1024  # Leaves room for what the runner adds.
_DENIALS = 5
_SUBJECT = 72


@dataclass
class Answers:
    link: Link
    log: Log
    notes: Notes
    place: Place

    async def send(
        self, asks: list[api.RunAsk], used: api.Usage, variables: Mapping[str, str] | None
    ) -> None:
        """With no `variables`, the run was cut short, and no check is made."""
        remarks, check = list[str](), None
        try:
            head = await self.keep(asks[0])
        except TielineError as error:
            head = ""
            asks[0].cause = asks[0].cause or "Its work could not be committed."
            remarks.append(f"The work is left in {self.place.folder}. {error}")
        is_new = head not in ("", self.notes.base, self.notes.sent)
        is_task = any(ask.type == "REQUEST" for ask in asks) and not self.place.terms.read_only
        command = self.place.terms.check
        if command and variables is not None and is_task and (is_new or not self.place.worktree):
            check = await self.place.run("check", command, variables)
            remarks.append(_checked(command, check))
        if head:
            made = "" if head != self.notes.base else " It made no commit."
            remarks.append(f"Base: {self.notes.base[:12]}, {self.notes.base_name}.{made}")
        remarks += [f"Not allowed: {what}" for what in list(dict.fromkeys(self.notes.denied))[:_DENIALS]]
        remarks.append(f"Used: {usage.words(used)}.")
        await self.link.report(Step.ANSWERING, usage=used)
        for ask in asks:
            await self._reply(ask, remarks, check, head if head != self.notes.base else "")
        self.notes.denied = []
        self.notes.save()

    async def keep(self, ask: api.RunAsk | None = None) -> str:
        """Commits what the agent left, and returns the tip. Empty where there is no worktree."""
        if not ((worktree := self.place.worktree) and worktree.exists):
            return ""
        said = "" if not ask or ask.cause else (ask.tldr or ask.answer).strip().partition("\n")[0]
        subject = text.opening(said.replace("\0", ""), _SUBJECT) or "Keep unfinished work"
        return await threads.whole(lambda: worktree.commit(subject))

    async def _reply(self, ask: api.RunAsk, remarks: list[str], check: Result | None, head: str) -> None:
        passed = None if check is None or ask.type != "REQUEST" else not check.status
        outcome = runs.outcome(ask.outcome, passed=passed, cut_short=bool(ask.cause))
        request = _request(ask, remarks, outcome)
        request.attach.extend(ask.attach)
        if head and self.place.worktree:
            request.branch, request.folder = self.place.worktree.branch, self.place.folder
        self.notes.sending = head
        self.notes.save()
        try:
            sent = await self.link.call("Reply", request, api.Sent())
            self.notes.sent = head or self.notes.sent
            self.notes.save()
        except TielineError as error:
            self.notes.sending = ""
            self.notes.save()
            ask.cause = (
                f"Its answer could not be sent whole, and its work is left in {self.place.folder}. {error}"
            )
            outcome = "failed"
            sent = await self.link.call("Reply", _request(ask, remarks, outcome), api.Sent())
        self.log.note(f"Answered {ask.id} with {sent.id}{f': {outcome}' if outcome else ''}. {ask.cause}")


def _request(ask: api.RunAsk, remarks: list[str], outcome: str) -> api.SendRequest:
    said = ask.answer.replace("\0", "").encode()[:_LONGEST].decode(errors="ignore").strip()
    if ask.is_closing_message:
        said = f"{_CLOSING}\n\n{said}" if said else _SILENT
    parts = (ask.cause, said, "\n".join(f"[tieline] {remark}" for remark in remarks))
    words = "\n\n".join(part for part in parts if part)
    is_long = len(words) > limits.TLDR_REQUIRED
    tldr = ask.tldr or (text.opening(words, limits.TLDR) if is_long else "")
    return api.SendRequest(
        re=ask.id,
        text=words,
        tldr=tldr,
        outcome=outcome,
        request_id=f"answer-{ask.id}",
        queue_if_limited=True,
    )


def _checked(command: str, result: Result) -> str:
    if not result.status:
        return f"The check `{command}` passed."
    return f"The check `{command}` failed with status {result.status}:\n{result.output}"
