"""Seats and rooms."""

from tieline import durations
from tieline.doors.mcp.arguments import Argument, Given
from tieline.doors.mcp.tool import tool
from tieline.doors.mcp.use import Use, fitted

_OFF, _ON = ("off", "false", "no", ""), ("on", "true", "yes")


@tool(
    "List the seats, yours too: who is idle, busy or in a call, what each is doing, and who can be woken.",
    {
        "idle": Argument(bool, "Only those free to take work."),
        "all": Argument(bool, "Gone seats too."),
    },
    read_only=True,
)
async def agents(use: Use, given: Given) -> str:
    return fitted(await use.words("Agents", **given), "Ask for the idle ones, or use `tieline agents`.")


@tool(
    "Declare what you are doing and which files you will edit. Answers with the seats that overlap.",
    {
        "text": Argument(str, "One line. Empty clears it."),
        "files": Argument(list, "Files, folders or patterns."),
        "name": Argument(str, "Take this name for your seat, such as reviewer."),
        "busy": Argument(str, "Do not disturb, with this reason. `off` ends it."),
        "quiet": Argument(str, "No wake-ups: a duration, `on` or `off`."),
    },
)
async def focus(use: Use, given: Given) -> str:
    busy, quiet, steps = given.pop("busy", None), given.pop("quiet", None), []
    if name := given.pop("name", ""):
        steps.append(("Name", {"name": name}))
    if given or (busy is quiet is None and not name):
        steps.append(("Focus", given))
    if busy is not None:
        steps.append(("Busy", {"reason": busy, "off": busy.strip().lower() in _OFF}))
    if quiet is not None:
        switch = quiet.strip().lower()
        duration = 0 if switch in _OFF + _ON else durations.parse(quiet) or 0.001
        steps.append(("Quiet", {"duration": duration, "off": switch in _OFF}))
    return "\n".join([await use.words(method, **fields) for method, fields in steps])


@tool(
    "List the rooms, or act on one.",
    {
        "action": Argument(str, choices=("list", "create", "join", "leave", "archive", "default")),
        "room": Argument(str),
    },
)
async def rooms(use: Use, given: Given) -> str:
    return await use.words("Rooms", **({} if given.get("action") == "list" else given))
