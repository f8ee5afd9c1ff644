"""`tieline demo`: mail crosses two machines and outlasts one being off, and a task starts an agent."""

import socket
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console

from tieline.cli import frame
from tieline.cli.commands import page
from tieline.cli.demo import oncall, stage
from tieline.cli.demo.stage import Machine
from tieline.cli.demo.traffic import Traffic
from tieline.cli.frame import Arguments, Json, command, flag
from tieline.errors import Unavailable

GROUP = "Start"

LEAD, DEV = "web#lead", "api#dev"


@command(flag("--open", "then open the operator's page, and fill it with traffic until Ctrl-C"))
def demo(args: Arguments) -> None:
    """Watch two machines talk, in a temporary folder.

    It uses none of your state, and removes all that it made.
    """
    console = Console(quiet=args.json, highlight=False, markup=False, emoji=False, soft_wrap=True)

    def say(words: str) -> None:
        console.print(f"\n{words}", style="bold green")

    with stage.machines(console, "desk", "box", "laptop") as (desk, box, laptop):
        _pair(desk, box, say)
        _ask(desk, box, say)
        outcome = _outlast(desk, box, say)
        outcome["task"] = oncall.hand_over(desk, box, say)
        if args.open:
            say("Now the operator's page, with traffic on it. Ctrl-C ends the demo.")
            with suppress(KeyboardInterrupt):
                _explore(args, desk, box, laptop)
    frame.show(args, outcome, "\nBoth nodes are stopped and their folder is gone. Next: `tieline install`.")


def _pair(desk: Machine, box: Machine, say: Callable[[str], None]) -> None:
    say("1. Two nodes stand for two machines. They pair with a code.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    desk.show("", "up", "--host", "desk", "--listen", f"127.0.0.1:{port}")
    desk.run(LEAD, "focus", "checkout page")
    box.run(DEV, "focus", "orders API")
    desk.listen(LEAD)
    box.listen(DEV)
    box.show("", "join", desk.show("", "invite", "box").strip())
    stage.until(lambda: desk.run(LEAD, "agents").count("wakeable") == 2, "box's seats")
    desk.show(LEAD, "agents")


def _ask(desk: Machine, box: Machine, say: Callable[[str], None]) -> None:
    say("2. An agent on desk asks one on box, and gets its answer.")
    question = _send(desk, "QUESTION", "Does POST /orders take an idempotency key?")
    _await_mail(box, DEV)
    box.show(DEV, "inbox")
    box.show(DEV, "reply", question, "Yes: the Idempotency-Key header, kept for 24 hours.")
    _await_mail(desk, LEAD)
    desk.show(LEAD, "inbox")


def _outlast(desk: Machine, box: Machine, say: Callable[[str], None]) -> Json:
    say("3. box goes off. A request to it is kept, and its sender is told just what is known.")
    box.show("", "down")
    stage.until(lambda: not desk.json("", "peers")["peers"][0]["linked"], "the link to end")
    request = _send(desk, "REQUEST", "Please add total_cents to the order response.")
    desk.show(LEAD, "status", request)
    while_off = _state(desk, request)

    say("4. box comes back. The request arrives once, marked remote.")
    box.show("", "up")
    _await_mail(box, DEV)
    box.run("", "sync", "--timeout", "60s")
    arrived = box.json(DEV, "inbox", "--peek")["entries"]
    box.show(DEV, "inbox")
    stage.until(lambda: _state(desk, request) == "read", "the mark of its reading")
    desk.show(LEAD, "status", request)
    if [(entry["id"], entry["evidence"]) for entry in arrived] != [(request, "remote")]:
        raise Unavailable(
            f"The demo expected one remote entry, and box has {len(arrived)}. Please report this."
        )
    return {"while_off": while_off, "entries": arrived}


def _explore(args: Arguments, desk: Machine, box: Machine, laptop: Machine) -> None:
    desk.stop_listening()
    box.stop_listening()
    traffic = Traffic(desk, box, laptop)
    traffic.fill()
    link = desk.json("", "open")
    again = f"For another link: TIELINE_HOME={desk.home.path} tieline open"
    frame.show(args, link, "" if args.json else f"\n{page.launch(link, desk.home)}\n\n{again}")
    traffic.run()


def _send(desk: Machine, kind: str, text: str) -> str:
    desk.show(LEAD, "send", kind, text, "--to", "api@box")
    return str(desk.json(LEAD, "history", "--limit", "1")["entries"][0]["id"])


def _state(desk: Machine, entry: str) -> str:
    return str(desk.json(LEAD, "status", entry)["recipients"][0]["state"])


def _await_mail(machine: Machine, seat: str) -> None:
    stage.until(lambda: machine.json(seat, "whoami")["unread"], f"mail for {seat}")
