"""A bare `tieline`: the present state in a few lines, and the next thing to do. It starts no node."""

import os

from tieline import errors, local
from tieline.cli import frame
from tieline.cli.frame import Json
from tieline.home import Home

_HELP = "`tieline --help` lists the commands."


def show(*, as_json: bool) -> None:
    args = frame.Arguments(json=as_json)
    try:
        state = frame.call(args, "Digest", {"peek": True}, start=False).result
        frame.show(args, state, f"{_words(state)}\n{_HELP}")
    except local.NotRunning:
        if local.Local().afar:
            raise
        step = "`tieline up` starts it."
        if not os.path.exists(Home().database):
            step = "`tieline install` puts your coding agents on the bus, and `tieline demo` shows what for."
        frame.show(args, {"running": False}, f"No node is running on this machine.\nNext: {step}\n{_HELP}")
    except errors.Forbidden:  # An agent sees only its own seat.
        me = frame.call(args, "Whoami")
        frame.show(
            args,
            me.result,
            f"{me.text}\nNext: `tieline {'inbox' if me.result['unread'] else 'agents'}`.\n{_HELP}",
        )


def _words(state: Json) -> str:
    waiting, ended = state["waiting"]["count"], state["finished"]["count"] + state["failed"]["count"]
    if waiting:
        step = "`tieline pending --operator` shows what waits on you."
    elif ended or state["stuck"]["count"] or state["undelivered"]["count"]:
        step = "`tieline digest` shows what happened."
    elif state["agents"]:
        step = "`tieline agents` lists them, and `tieline open` shows what they say."
    else:
        step = "start a coding agent. If it takes no seat, run `tieline install`."
    in_contact = state["machines"] - state["unheard"]["count"]
    return (
        f"Agents live: {state['agents']}. Machines in contact: {in_contact} of {state['machines']}.\n"
        f"Waiting on you: {waiting}. Tasks open: {state['open']}, stuck: {state['stuck']['count']}, "
        f"ended since your last digest: {ended}.\nNext: {step}"
    )
