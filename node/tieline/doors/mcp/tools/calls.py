"""Calls."""

from tieline.doors.mcp.arguments import TLDR, Argument, Given
from tieline.doors.mcp.tool import tool
from tieline.doors.mcp.use import Use, fitted
from tieline.errors import Invalid

_SPEAKING = {"answer": "Answer", "decline": "Decline", "say": "Say", "progress": "Say", "hangup": "Hangup"}


@tool(
    "Talk back and forth with one seat. ring needs `to`, `subject` and `text`; a busy seat gets "
    "voicemail. When rung, answer or decline at once. say wakes the other end; progress only shows that "
    "you are alive. hangup takes a summary. list shows your calls. The other end's lines come to your "
    "inbox.",
    {
        "action": Argument(str, choices=("ring", "answer", "decline", "say", "progress", "hangup", "list")),
        "to": Argument(str),
        "subject": Argument(str),
        "text": Argument(str, "The opening, note, reason, line or summary."),
        "tldr": TLDR,
        "id": Argument(str, "For list: the call whose transcript to show."),
    },
)
async def call(use: Use, given: Given) -> str:
    action, words, tldr = given.get("action"), given.get("text"), given.get("tldr")
    if action == "ring" or (not action and given.get("to")):
        if not given.get("to"):
            raise Invalid("A ring needs `to`, `subject` and `text`.")
        return await use.words("Ring", to=given["to"], subject=given.get("subject"), opening=words, tldr=tldr)
    if action in _SPEAKING:
        return await use.words(_SPEAKING[action], text=words, tldr=tldr, progress=action == "progress")
    if words and not action:
        raise Invalid("`call` needs `action` to know what the text is for.")
    return fitted(
        await use.words("Calls", id=given.get("id")), "`history` with `thread` pages through a call."
    )
