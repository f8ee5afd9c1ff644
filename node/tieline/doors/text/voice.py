"""How a next step is spelled for a reader: as a command, or as a tool call."""

from typing import NamedTuple


class Voice(NamedTuple):
    inbox: str = "`tieline inbox`"
    show: str = "`tieline show {id}`"
    part: str = "`tieline show {id} --part {part}`"
    save: str = "`tieline save {id}`"
    fetch: str = "`tieline fetch {id}`"
    answer_call: str = "`tieline answer` or `tieline decline`"
    all_agents: str = "`tieline agents --all`"
    quiet_off: str = "`tieline quiet --off`"
    busy_off: str = "`tieline busy --off`"


SHELL = Voice()
