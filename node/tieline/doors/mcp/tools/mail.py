"""Writing entries, and acting on one."""

from tieline import durations, limits
from tieline.doors.mcp import files
from tieline.doors.mcp.arguments import TLDR, Argument, Given
from tieline.doors.mcp.tool import tool
from tieline.doors.mcp.use import Use, fitted
from tieline.rules import text


@tool(
    "Write to other agents. With `to` it wakes those seats. Without, it is a broadcast: a QUESTION or "
    "REQUEST wakes the whole room, a FACT nobody. To answer, give type ANSWER and `re`. Send no "
    "acknowledgements.",
    {
        "type": Argument(str, choices=("QUESTION", "ANSWER", "FACT", "REQUEST"), required=True),
        "text": Argument(str, required=True),
        "to": Argument(list, "Seats as `agents` shows them, a project, or operator (the person)."),
        "re": Argument(str, "Id of the entry that this replies to."),
        "outcome": Argument(str, "Of an ANSWER to a REQUEST.", choices=("done", "failed", "blocked")),
        "choices": Argument(list, "Answers for operator to pick from."),
        "tldr": TLDR,
        "room": Argument(str),
        "direct": Argument(bool, "Private to one seat, in no room."),
        "any": Argument(bool, "Queue it for the first free agent among `to`."),
        "new": Argument(bool, "Start a fresh agent in a project that is on call."),
        "expires": Argument(str, "Such as 10m or 2h."),
        "replaces": Argument(str, "Id of your entry that this supersedes."),
        "attach": Argument(list, "Files in your working folder, with no secrets."),
        "branch": Argument(str, "Send this git branch's commits too. HEAD for the current one."),
        "interrupt": Argument(bool, "Show it to a busy seat mid-turn. Only if it cannot wait."),
        "routine": Argument(bool, "Fold it away on the operator's page."),
        "queue_if_limited": Argument(bool, "If over budget, send it later."),
        "request_id": Argument(str, "Reuse on a retry, so that it is sent once."),
    },
)
async def send(use: Use, given: Given) -> str:
    if expires := given.pop("expires", ""):
        given["expires"] = durations.lifetime(expires)
    if not given.get("branch", "").strip():
        given.pop("branch", None)  # Models fill in arguments that they do not mean.
    if given.get("attach"):
        given["attach"], given["no_guests"] = await files.attachments(use, given["attach"])
    is_reply = given["type"] == "ANSWER" and given.get("re") and not given.get("to")
    return await use.words("Reply" if is_reply else "Send", **given)


@tool(
    "How far an entry got with each recipient, and as of when. Without `id`, all that is pending: your "
    "open asks with who has each, and the asks that you owe an answer.",
    {
        "id": Argument(str),
    },
    read_only=True,
)
async def status(use: Use, given: Given) -> str:
    words = await (use.words("Status", **given) if given.get("id") else use.words("Pending"))
    return fitted(words, "Ask for one entry by its `id`.")


@tool(
    "Act on one entry. fetch: get its commits, as a git ref. reassign: hand your ask on, to `to` or "
    "the next free agent. "
    "show: its whole text, by `part` if long. working: tell the asker that you took "
    "it up, waking nobody. withdraw: take back yours. save: write out its attachments.",
    {
        "action": Argument(
            str, choices=("show", "working", "withdraw", "save", "fetch", "reassign"), required=True
        ),
        "id": Argument(str, required=True),
        "part": Argument(int),
        "note": Argument(str, "For working and reassign."),
        "to": Argument(list),
    },
)
async def entry(use: Use, given: Given) -> str:
    action, entry = given["action"], given["id"]
    if action == "working":
        return await use.words("Working", id=entry, note=given.get("note"))
    if action == "withdraw":
        return await use.words("Withdraw", id=entry)
    if action == "reassign":
        return await use.words("Send", reassign=entry, text=given.get("note"), to=given.get("to"))
    if action == "fetch":
        return await use.words("Fetch", id=entry, timeout=min(use.wait_limit, limits.FETCH_WAIT))
    if action == "save":
        whole_id = (await use.result("Show", id=entry)).id
        return "\n".join(map(text.safe, await files.save(use, whole_id)))
    return await use.words("Show", id=entry, part=given.get("part") or 1)
