"""One use of a tool: who is behind it, and how it calls the Node service."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieline import limits, pace
from tieline.doors.api import Api
from tieline.doors.callers import Caller
from tieline.doors.methods import METHODS, render
from tieline.doors.node import Node
from tieline.doors.text import Voice

VOICE = Voice(
    inbox="call `inbox`",
    show="`entry` with action show and id {id}",
    part="`entry` with action show, id {id} and part {part}",
    answer_call="use `call` with action answer or decline",
    all_agents="`agents` with all",
    save="`entry` with action save and id {id}",
    fetch="`entry` with action fetch and id {id}",
    quiet_off="`focus` with quiet off",
    busy_off="`focus` with busy off",
)


@dataclass
class Use:
    node: Node
    api: Api
    caller: Caller
    wait_limit: float
    since: float = 0  # Seconds since the first attempt, if a node stopped under it.

    async def words(self, method: str, **fields: Any) -> str:
        result = await self.result(method, **fields)
        return await pace.run(lambda: render(method, result, VOICE))

    async def result(self, method: str, **fields: Any) -> Any:
        row = METHODS[method]
        return await self.api.call(row, self.caller, row.request_type(**fields))

    async def folder(self) -> Path:
        return Path(os.path.realpath((await self.node.core.ctx.store.write(self.caller.seat)).folder))


def fitted(words: str, step: str) -> str:
    if len(words) <= limits.ANSWER:
        return words
    kept = words[: limits.ANSWER - 200].rpartition("\n")[0]
    return f"{kept}\n{len(words) - len(kept):,} more characters are left out. {step}"
