"""How a next step is spelled for a reader: as a command, or as a tool call."""

from typing import NamedTuple


class Voice(NamedTuple):
    inbox: str
    show: str  # With {id}: the whole entry.
    part: str  # With {id} and {part}.
    answer_call: str
    all_agents: str


SHELL = Voice(
    inbox="`tieline inbox`",
    show="`tieline show {id}`",
    part="`tieline show {id} --part {part}`",
    answer_call="`tieline answer` or `tieline decline`",
    all_agents="`tieline agents --all`",
)
