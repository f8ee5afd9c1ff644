"""Reading entries, and waiting for them."""

from contextlib import aclosing

from tieline import durations
from tieline.doors.mcp.arguments import Argument, Given
from tieline.doors.mcp.tool import tool
from tieline.doors.mcp.use import VOICE, Use, fitted
from tieline.doors.methods import METHODS, render
from tieline.errors import Invalid, TimedOut
from tieline.services.entries import views
from tieline_proto.node_pb2 import Entry, WaitRequest


@tool(
    "Read your unread entries and mark them read. Call again while more remain: a long entry comes in parts.",
    {
        "advance": Argument(bool, "false leaves them unread."),
        "limit": Argument(int),
        "unread": Argument(int, "Put back this many of the entries last read."),
    },
)
async def inbox(use: Use, given: Given) -> str:
    limit, peek = given.get("limit"), not given.get("advance", True)
    if given.get("unread"):
        return await use.words("Unread", count=given["unread"])
    return await use.words("Inbox", peek=peek, limit=limit)


@tool(
    "Read past entries, oldest first. Marks nothing read.",
    {
        "room": Argument(str),
        "thread": Argument(str, "Id of any entry in it."),
        "search": Argument(str, "Words that must all occur."),
        "since": Argument(str, "An id, a date, or such as 2h."),
        "from": Argument(str, "A seat or project."),
        "before": Argument(str, "An entry's id, to page back."),
        "limit": Argument(int),
    },
    read_only=True,
)
async def history(use: Use, given: Given) -> str:
    if not (words := given.pop("search", "")):
        return await use.words("History", sender=given.pop("from", ""), **given)
    if any(given.get(name) for name in ("thread", "before", "since", "from")):
        raise Invalid("`search` goes only with `room` and `limit`. Leave out the rest.")
    return await use.words("Search", words=words, room=given.get("room"), limit=given.get("limit"))


@tool(
    "Sleep until an entry needs you. If `agents` shows that you can be woken, end your turn instead.",
    {
        "timeout": Argument(str, "Such as 30s. Cut to what your harness allows."),
        "answer_to": Argument(list, "Ids of your asks: wait only for all their answers."),
        "read": Argument(bool, "Also read your inbox."),
        "all": Argument(bool, "The same, for all your open asks."),
        "later": Argument(bool, "With those: return now, and be woken once, by the last answer."),
    },
    waits=True,
)
async def wait(use: Use, given: Given) -> str:
    asked = durations.parse(given["timeout"]) if given.get("timeout") else use.wait_limit
    timeout = max(min(asked, use.wait_limit) - use.since, 0.001)
    cut = f" Your harness allows a wait of {use.wait_limit} s." if asked > use.wait_limit else ""
    try:
        asks = given.get("answer_to", [])
        if len(asks) > 1 or given.get("all") or given.get("later"):
            words = await use.words("Gather", ids=asks, timeout=timeout, later=given.get("later"))
            return fitted(words, "`history` has the answers.")
        if asks:
            answer = await use.result("AwaitAnswer", id=asks[0], timeout=timeout)
            return render("AwaitAnswer", views.cut_to_part(answer, 1), VOICE)
        mail = await _woken(use, timeout)
        return await use.words("Inbox") if given.get("read") else mail
    except TimedOut as error:
        return f"{error}{cut}"


async def _woken(use: Use, timeout: float) -> str:
    """Marks nothing read, so a result that the harness drops loses nothing, and comes again."""
    waiting = await _waking_mail(use)
    request = WaitRequest(once=True, mid_turn=True, timeout=0.001 if waiting else timeout)
    try:
        async with aclosing(use.api.stream(METHODS["Wait"], use.caller, request)) as wakeups:
            await anext(wakeups)
    except TimedOut:
        if not waiting:
            raise
    words = "\n\n".join(render("Show", entry, VOICE) for entry in await _waking_mail(use))
    return f"{words}\n\nThis stays unread until you call `inbox`.".lstrip()


async def _waking_mail(use: Use) -> list[Entry]:
    return [views.clip(entry) for entry in (await use.result("Inbox", peek=True)).entries if entry.wakes]
