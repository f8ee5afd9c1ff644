"""A tool's files are handled where they are: here, or by the hands of a client that is afar."""

import asyncio

from tieline import tool_files
from tieline.doors.afar import own_folder
from tieline.doors.mcp.use import Use
from tieline.rules.authority import Kind


async def attachments(use: Use, names: list[str]) -> tuple[list[str], bool]:
    if hands := use.caller.hands:
        seat = await use.node.core.ctx.store.write(use.caller.seat)
        paths, no_guests = await hands.do("attachable", own_folder(seat.folder), names)
        return paths, no_guests
    use.caller.check(Kind.AGENT, "An attachment")
    return await asyncio.to_thread(tool_files.attachments, await use.folder(), names)


async def save(use: Use, entry: str) -> list[str]:
    if hands := use.caller.hands:
        saved = await use.result("Save", id=entry, folder=await hands.do("saving_folder", entry))
        return [await hands.do("made_inert", path) for path in saved.files]
    saved = await use.result("Save", id=entry, folder=tool_files.folder_for(use.node.home, entry))
    return [tool_files.made_inert(path) for path in saved.files]
