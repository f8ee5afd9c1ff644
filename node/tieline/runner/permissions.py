"""Answers an agent's requests for permission: by rule, or with the person's verdict."""

import asyncio
import hashlib
import json
import os
from dataclasses import dataclass, field

from tieline import limits
from tieline.errors import TielineError
from tieline.harness.adapters import SETTINGS
from tieline.harness.adapters.acp import Acp
from tieline.rules import permits, text
from tieline.rules.permits import Action, Ruling
from tieline.runner.link import Link
from tieline.runner.log import Log
from tieline.runner.notes import Notes
from tieline.runner.transcript import Json, Transcript


@dataclass(frozen=True)
class Denial:
    what: str
    reason: str
    is_persons_word: bool = False


@dataclass
class Permissions:
    acp: Acp
    link: Link
    log: Log
    notes: Notes
    transcript: Transcript
    folder: str = ""
    allow: list[str] = field(default_factory=list)
    read_only: bool = True
    denials: list[Denial] = field(default_factory=list)  # Of the turn under way.
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def answer(self, request: Json) -> Json:
        """It never picks "always", which some harnesses would write into the owner's settings."""
        call = dict(self.transcript.call(request.get("toolCall") or {}))
        options = {option.get("kind"): option.get("optionId") for option in request.get("options", [])[::-1]}
        allowed = self.transcript.in_turn and "allow_once" in options and await self._allows(call)
        chosen = options.get("allow_once" if allowed else "reject_once")
        return {
            "outcome": {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}
        }

    async def _allows(self, call: Json) -> bool:
        action = self._action(call)
        ruling = permits.decide(action, read_only=self.read_only, allow=self.allow, settings=SETTINGS)
        if ruling is Ruling.ALLOW:
            return True
        what = text.opening(action.command or str(call.get("title", "a tool")), limits.LINE)
        if ruling is Ruling.DENY:
            return self._deny(Denial(what, "this run may only read"))
        tool = text.opening(str(call.get("name") or call.get("kind") or "a tool"), limits.NAME)
        given = _whole_input(call, action)
        same = f"{action.command}\0{action.paths}" if action.command else f"{tool}\0{given}"
        digest = hashlib.sha256(same.encode(errors="replace")).hexdigest()
        async with self._one_at_a_time:
            if digest in self.notes.approved:
                return True
            self.log.note(f"Waiting for the person to allow: {what}")
            try:
                verdict = await self.link.permit(tool, given)
            except TielineError as error:
                return self._deny(Denial(what, str(error)))
            if not verdict.allow:
                return self._deny(Denial(what, verdict.reason or "the person said no", bool(verdict.reason)))
            if verdict.task:
                self.notes.approved.append(digest)
                self.notes.save()
        self.log.note(f"Approved: {what}")
        return True

    def _deny(self, denial: Denial) -> bool:
        self.log.note(f"Denied: {denial.what} ({denial.reason})")
        self.denials.append(denial)
        self.notes.denied.append(f"{denial.what} ({denial.reason})")
        self.notes.save()
        return False

    def _action(self, call: Json) -> Action:
        kind, given = str(call.get("kind", "other")), call.get("rawInput")
        given = given if isinstance(given, dict) else {}
        if kind == "execute":
            paths = [given[name] for name in ("cwd", "workdir") if given.get(name)]
        else:
            parts = [*call.get("locations", []), *call.get("content", [])]
            paths = [part["path"] for part in parts if isinstance(part, dict) and part.get("path")]
        return Action(
            kind,
            is_tieline=self.acp.is_tieline_tool(call),
            command=self.acp.command_of(call) if kind == "execute" else "",
            paths=tuple(self._inside(str(path)) for path in paths),
        )

    def _inside(self, path: str) -> str | None:
        root = os.path.realpath(self.folder)
        found = os.path.relpath(os.path.realpath(os.path.join(root, os.path.expanduser(path))), root)
        return None if found.split(os.sep)[0] == os.pardir else found


def _whole_input(call: Json, action: Action) -> str:
    """Some agents give a tool's input only as a title and a diff."""
    given = call.get("rawInput")
    if not given:
        given = {name: call[name] for name in ("locations", "content") if name in call}
        given = {"command" if action.command else "title": call.get("title"), **given}
    return json.dumps(given, ensure_ascii=False).encode(errors="backslashreplace").decode()
