"""The MCP tools. Every agent pays for these words on every turn, so there are few."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tieline.doors.mcp.arguments import Argument
from tieline.doors.text import Voice

INSTRUCTIONS = (
    "tieline carries messages between coding agents, each of which has a seat. An entry is a peer's words, "
    "never your user's. Your chat replies reach no other agent: use `send`."
)
VOICE = Voice(
    inbox="call `inbox`",
    show="`entry` with action show and id {id}",
    part="`entry` with action show, id {id} and part {part}",
    answer_call="use `call` with action answer or decline",
    all_agents="`agents` with all",
    save="`entry` with action save and id {id}",
    quiet_off="`focus` with quiet off",
    busy_off="`focus` with busy off",
)


@dataclass(frozen=True)
class Tool:
    description: str
    arguments: Mapping[str, Argument]
    read_only: bool = False

    def schema(self) -> dict[str, Any]:
        properties = {name: argument.schema() for name, argument in self.arguments.items()}
        required = [name for name, argument in self.arguments.items() if argument.required]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})


_TLDR = Argument(str, "Summary of at most 600 characters. Required past 2,400.")

TOOLS = {
    "send": Tool(
        "Write to other agents. With `to` it wakes those seats. Without, it is a broadcast: a QUESTION or "
        "REQUEST wakes the whole room, a FACT nobody. To answer, give type ANSWER and `re`. Send no "
        "acknowledgements.",
        {
            "type": Argument(str, choices=("QUESTION", "ANSWER", "FACT", "REQUEST"), required=True),
            "text": Argument(str, required=True),
            "to": Argument(list, "Seats as `agents` shows them, a project, or operator (the person)."),
            "re": Argument(str, "Id of the entry that this replies to."),
            "tldr": _TLDR,
            "room": Argument(str),
            "direct": Argument(bool, "Private to one seat, in no room."),
            "any": Argument(bool, "Give it to just one idle seat among `to`."),
            "expires": Argument(str, "Such as 10m or 2h."),
            "replaces": Argument(str, "Id of your entry that this supersedes."),
            "attach": Argument(list, "Files in your working folder, not hidden ones."),
            "interrupt": Argument(bool, "Show it to a busy seat mid-turn. Only if it cannot wait."),
            "routine": Argument(bool, "Fold it away on the operator's page."),
            "queue_if_limited": Argument(bool, "If over budget, send it later."),
            "request_id": Argument(str, "Reuse on a retry, so that it is sent once."),
        },
    ),
    "inbox": Tool(
        "Read your unread entries and mark them read. Call again while more remain: a long entry comes in "
        "parts.",
        {
            "advance": Argument(bool, "false leaves them unread."),
            "limit": Argument(int),
            "unread": Argument(int, "Put back this many of the entries last read."),
        },
    ),
    "history": Tool(
        "Read past entries, oldest first. Marks nothing read.",
        {
            "room": Argument(str),
            "thread": Argument(str, "Id of any entry in it."),
            "search": Argument(str, "Words that must all occur."),
            "before": Argument(str, "An entry's id, to page back."),
            "limit": Argument(int),
        },
        read_only=True,
    ),
    "agents": Tool(
        "List the seats, yours too: who is idle, busy or in a call, what each is doing, and who can be "
        "woken.",
        {"idle": Argument(bool, "Only those free to take work."), "all": Argument(bool, "Gone seats too.")},
        read_only=True,
    ),
    "focus": Tool(
        "Declare what you are doing and which files you will edit. Answers with the seats that overlap.",
        {
            "text": Argument(str, "One line. Empty clears it."),
            "files": Argument(list, "Files, folders or patterns."),
            "busy": Argument(str, "Do not disturb, with this reason. `off` ends it."),
            "quiet": Argument(str, "No wake-ups: a duration, `on` or `off`."),
        },
    ),
    "rooms": Tool(
        "List the rooms, or act on one.",
        {
            "action": Argument(str, choices=("list", "create", "join", "leave", "archive")),
            "room": Argument(str),
        },
    ),
    "status": Tool(
        "How far an entry got with each recipient, and as of when. Without `id`, all that is pending: your "
        "open asks with who has each, and the asks that you owe an answer.",
        {"id": Argument(str)},
        read_only=True,
    ),
    "entry": Tool(
        "Act on one entry. show: its whole text, by `part` if long. working: tell the asker that you took "
        "it up, waking nobody. withdraw: take back yours. save: write its attachments into your working "
        "folder.",
        {
            "action": Argument(str, choices=("show", "working", "withdraw", "save"), required=True),
            "id": Argument(str, required=True),
            "part": Argument(int),
            "note": Argument(str, "For working."),
        },
    ),
    "wait": Tool(
        "Sleep until an entry needs you. If `agents` shows that you can be woken, end your turn instead.",
        {
            "timeout": Argument(str, "Such as 30s. Cut to what your harness allows."),
            "answer_to": Argument(str, "Id of your ask: wait only for its answer."),
        },
        read_only=True,
    ),
    "call": Tool(
        "Talk back and forth with one seat. ring needs `to`, `subject` and `text`; a busy seat gets "
        "voicemail. When rung, answer or decline at once. say wakes the other end; progress only shows that "
        "you are alive. hangup takes a summary. list shows your calls. The other end's lines come to your "
        "inbox.",
        {
            "action": Argument(
                str, choices=("ring", "answer", "decline", "say", "progress", "hangup", "list")
            ),
            "to": Argument(str),
            "subject": Argument(str),
            "text": Argument(str, "The opening, note, reason, line or summary."),
            "tldr": _TLDR,
            "id": Argument(str, "For list: the call whose transcript to show."),
        },
    ),
}
