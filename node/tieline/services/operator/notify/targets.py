"""The places to which notifications go, and sending one to each."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tieline import limits
from tieline.errors import Invalid, NotFound, TooLarge, Unavailable
from tieline.rules.notifying import Notification
from tieline.services.context import Context
from tieline.store.notify import Target
from tieline_proto import node_pb2 as api

_POST = (sys.executable, "-P", "-m", "tieline.services.operator.notify.post")
_PATIENCE = 60.0  # Seconds that one notification may take.


def label(target: Target) -> str:
    """Any part of an address but its scheme may be the secret, as an ntfy topic is."""
    return Path(target.command[0]).name if target.command else f"{target.url.partition('://')[0][:20]}://…"


async def send(target: Target, told: Notification) -> str:
    """Why it failed, if it did. A program gets the title and the body as its last two arguments."""
    command = [*target.command, told.title, told.body] if target.command else _POST
    given = None if target.command else json.dumps({"url": target.url, **told._asdict()}).encode()
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=nothing if target.command else pipe,
            stdout=nothing,
            stderr=nothing if target.command else pipe,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return f"it cannot be run: {getattr(error, 'strerror', error)}"
    try:
        _, said = await asyncio.wait_for(process.communicate(given), _PATIENCE)
    except TimeoutError:
        return f"it did not end within {_PATIENCE:.0f} s"
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if said and process.returncode == 1 and said.count(b"\n") == 1:  # A traceback might quote the address.
        return said.decode().strip()
    return f"it ended with status {process.returncode}" if process.returncode else ""


@dataclass
class Targets:
    ctx: Context

    async def change(self, request: api.NotifyRequest, trial: Notification) -> api.NotifyList:
        table, write = self.ctx.tables.notify, self.ctx.store.write
        if request.action == "add":
            await self._add(request)
        elif request.action == "remove":
            target = self._find(request.target.strip())
            await write(lambda: table.remove(target))
        elif request.action == "test":
            await self._test(trial)
        elif request.action:
            raise Invalid(f"{request.action[: limits.NAME]!r} is not an action. Use add, remove or test.")
        return api.NotifyList(
            targets=[
                api.NotifyTarget(
                    number=each.number, label=label(each), text=bool(each.with_text), fault=each.fault or None
                )
                for each in table.targets()
            ],
            notices=["A test notification was sent to each."] if request.action == "test" else [],
        )

    def findings(self) -> list[api.Finding]:
        return [
            api.Finding(
                check="notify",
                level="warning",
                text=f"The last notification to {label(target)} failed: {target.fault}.",
                fix="Check it with `tieline notify test`.",
            )
            for target in self.ctx.tables.notify.targets()
            if target.fault
        ]

    async def _add(self, request: api.NotifyRequest) -> None:
        url, command, table = request.target.strip(), list(request.command), self.ctx.tables.notify
        if bool(url) == bool(command):
            raise Invalid("Give an address, or after -- a program.")
        if len(table.targets()) >= limits.NOTIFY_TARGETS or request.ByteSize() > limits.PATH:
            raise TooLarge(
                f"A machine notifies at most {limits.NOTIFY_TARGETS} addresses, "
                f"of {limits.PATH:,} bytes each."
            )
        if url and (fault := await send(Target(0, url, [], False, 0, ""), Notification("", "", ""))):
            raise Invalid(f"That address cannot be used: {fault}. Write one like ntfys://ntfy.sh/TOPIC.")
        await self.ctx.store.write(lambda: table.add(url, command, self.ctx.now(), with_text=request.text))

    async def _test(self, trial: Notification) -> None:
        table = self.ctx.tables.notify
        if not (targets := table.targets()):
            raise NotFound("This machine notifies nobody. Run `tieline notify add URL`.")
        faults = await asyncio.gather(*(send(target, trial) for target in targets))
        await self.ctx.store.write(lambda: list(map(table.set_fault, targets, faults)))
        if failed := [
            f"{label(target)}: {fault}" for target, fault in zip(targets, faults, strict=True) if fault
        ]:
            raise Unavailable(f"The test failed for {'; '.join(failed)}. Check the address and the network.")

    def _find(self, typed: str) -> Target:
        found = [
            each for each in self.ctx.tables.notify.targets() if typed in ("", str(each.number), each.url)
        ]
        if len(found) != 1:
            raise NotFound("Name the address to remove by its number, which `tieline notify` lists.")
        return found[0]
