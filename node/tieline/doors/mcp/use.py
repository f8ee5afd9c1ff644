"""One use of a tool: from its arguments to a method of the Node service, and from the result to words."""

import os
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieline import durations, limits
from tieline.doors.api import Api
from tieline.doors.callers import Caller
from tieline.doors.mcp import arguments
from tieline.doors.mcp.tools import TOOLS, VOICE
from tieline.doors.methods import METHODS, render
from tieline.doors.node import Node
from tieline.errors import Forbidden, Invalid, NotFound, TimedOut
from tieline.services.entries import views
from tieline_proto.node_pb2 import Entry, WaitRequest

_SAVED = "tieline-attachments"
_SPEAKING = {"answer": "Answer", "decline": "Decline", "say": "Say", "progress": "Say", "hangup": "Hangup"}
_OFF, _ON = ("off", "false", "no", ""), ("on", "true", "yes")


@dataclass
class Use:
    node: Node
    api: Api
    caller: Caller
    wait_limit: float
    is_subagent: bool = False
    since: float = 0  # Seconds since the first attempt, if a node stopped under it.

    async def run(self, tool: str, given: Mapping[str, Any]) -> str:
        if tool not in TOOLS:
            raise NotFound(f"There is no tool {tool[:40]!r}. The tools are {', '.join(TOOLS)}.")
        words: str = await getattr(self, f"_{tool}")(arguments.read(tool, TOOLS[tool].arguments, given))
        return words

    async def _send(self, given: dict[str, Any]) -> str:
        if expires := given.pop("expires", ""):
            given["expires"] = durations.parse(expires)
        if given.get("attach"):
            folder = await self._folder()
            given["attach"] = [_within(folder, name) for name in given["attach"]]
        is_reply = given["type"] == "ANSWER" and given.get("re") and not given.get("to")
        return await self._words("Reply" if is_reply else "Send", **given)

    async def _inbox(self, given: dict[str, Any]) -> str:
        limit, peek = given.get("limit"), not given.get("advance", True)
        if self.is_subagent:
            words = await self._words("Inbox", peek=True, limit=limit)
            return f"{words}\nYou are a subagent: this mail is your parent's, and stays unread for it."
        if given.get("unread"):
            return await self._words("Unread", count=given["unread"])
        return await self._words("Inbox", peek=peek, limit=limit)

    async def _history(self, given: dict[str, Any]) -> str:
        if not (words := given.pop("search", "")):
            return await self._words("History", **given)
        if given.get("thread") or given.get("before"):
            raise Invalid("`search` goes only with `room` and `limit`. Leave out the rest.")
        return await self._words("Search", words=words, room=given.get("room"), limit=given.get("limit"))

    async def _agents(self, given: dict[str, Any]) -> str:
        return _fitted(
            await self._words("Agents", **given), "Ask for the idle ones, or use `tieline agents`."
        )

    async def _focus(self, given: dict[str, Any]) -> str:
        busy, quiet, steps = given.pop("busy", None), given.pop("quiet", None), []
        if given or busy is quiet is None:
            steps.append(("Focus", given))
        if busy is not None:
            steps.append(("Busy", {"reason": busy, "off": busy.strip().lower() in _OFF}))
        if quiet is not None:
            switch = quiet.strip().lower()
            duration = 0 if switch in _OFF + _ON else durations.parse(quiet) or 0.001
            steps.append(("Quiet", {"duration": duration, "off": switch in _OFF}))
        return "\n".join([await self._words(method, **fields) for method, fields in steps])

    async def _rooms(self, given: dict[str, Any]) -> str:
        return await self._words("Rooms", **({} if given.get("action") == "list" else given))

    async def _status(self, given: dict[str, Any]) -> str:
        words = await (self._words("Status", **given) if given.get("id") else self._words("Pending"))
        return _fitted(words, "Ask for one entry by its `id`.")

    async def _entry(self, given: dict[str, Any]) -> str:
        action, entry = given["action"], given["id"]
        if action == "working":
            return await self._words("Working", id=entry, note=given.get("note"))
        if action == "withdraw":
            return await self._words("Withdraw", id=entry)
        if action == "save":
            whole_id = (await self._result("Show", id=entry)).id
            return await self._words(
                "Save", id=entry, folder=_within(await self._folder(), f"{_SAVED}/{whole_id}")
            )
        return await self._words("Show", id=entry, part=given.get("part") or 1)

    async def _wait(self, given: dict[str, Any]) -> str:
        asked = durations.parse(given["timeout"]) if given.get("timeout") else self.wait_limit
        timeout = max(min(asked, self.wait_limit) - self.since, 0.001)
        cut = f" Your harness allows a wait of {self.wait_limit} s." if asked > self.wait_limit else ""
        try:
            if ask := given.get("answer_to"):
                answer = await self._result("AwaitAnswer", id=ask, timeout=timeout)
                return render("AwaitAnswer", views.cut_to_part(answer, 1), VOICE)
            return await self._woken(timeout)
        except TimedOut as error:
            return f"{error}{cut}"

    async def _woken(self, timeout: float) -> str:
        """Marks nothing read, so a result that the harness drops loses nothing, and comes again."""
        if self.is_subagent:
            raise Forbidden("A subagent may not take its parent's wake-ups. Wait with `answer_to`.")
        waiting = await self._waking_mail()
        request = WaitRequest(once=True, mid_turn=True, timeout=0.001 if waiting else timeout)
        try:
            async with aclosing(self.api.stream(METHODS["Wait"], self.caller, request)) as wakeups:
                await anext(wakeups)
        except TimedOut:
            if not waiting:
                raise
        words = "\n\n".join(render("Show", entry, VOICE) for entry in await self._waking_mail())
        return f"{words}\n\nThis stays unread until you call `inbox`.".lstrip()

    async def _waking_mail(self) -> list[Entry]:
        return [
            views.clip(entry) for entry in (await self._result("Inbox", peek=True)).entries if entry.wakes
        ]

    async def _call(self, given: dict[str, Any]) -> str:
        action, words, tldr = given.get("action"), given.get("text"), given.get("tldr")
        if action == "ring" or (not action and given.get("to")):
            if not given.get("to"):
                raise Invalid("A ring needs `to`, `subject` and `text`.")
            return await self._words(
                "Ring", to=given["to"], subject=given.get("subject"), opening=words, tldr=tldr
            )
        if action in _SPEAKING:
            return await self._words(_SPEAKING[action], text=words, tldr=tldr, progress=action == "progress")
        if words and not action:
            raise Invalid("`call` needs `action` to know what the text is for.")
        return _fitted(
            await self._words("Calls", id=given.get("id")), "`history` with `thread` pages through a call."
        )

    async def _words(self, method: str, **fields: Any) -> str:
        return render(method, await self._result(method, **fields), VOICE)

    async def _result(self, method: str, **fields: Any) -> Any:
        row = METHODS[method]
        return await self.api.call(row, self.caller, row.request_type(**fields))

    async def _folder(self) -> Path:
        return Path(os.path.realpath((await self.node.core.ctx.store.write(self.caller.seat)).folder))


def _within(folder: Path, name: str) -> str:
    """Harnesses run these tools unasked, so the tools keep to what an agent may plainly read and write."""
    if name.isprintable():
        path = Path(os.path.realpath(folder / os.path.expanduser(name)))
        if path.is_relative_to(folder) and not any(p.startswith(".") for p in path.relative_to(folder).parts):
            return str(path)
    raise Forbidden(f"{name!r} is hidden, or outside your working folder. Use the tieline command for it.")


def _fitted(words: str, step: str) -> str:
    if len(words) <= limits.ANSWER:
        return words
    kept = words[: limits.ANSWER - 200].rpartition("\n")[0]
    return f"{kept}\n{len(words) - len(kept):,} more characters are left out. {step}"
