"""The requests of a night's work, at one size and at ten times that."""

import time
from pathlib import Path

from bench import measure, ours, stalls, texts
from tieline import limits
from tieline_proto import node_pb2 as api

SIZES = (limits.RUN_QUEUE // 10 - 1, limits.RUN_QUEUE - 10)
TRIALS = 5


def night(lab, run):
    """With about 100 and 1,000 of each: queued runs, seats at a dialog, asks to the person, and answers"""
    few, many = (_figures(lab, size) for size in SIZES)
    print(f"  {'':40}{SIZES[0]:>10}{SIZES[1]:>10}{'longest wait':>14}")
    for what, (takes, longest) in many.items():
        cells = map(measure.spoken, (few[what][0], takes, longest))
        print("  {:40}{:>10}{:>10}{:>14}".format(what, *cells), flush=True)


def _figures(lab, size):
    desk = lab.machine(up=False, **ours.SETTINGS)
    runs = []
    stalls.start(desk, lambda core: runs.extend(_fill(core, desk, size)))
    line, length = f"{texts.text()}\n", limits.RUN_LOG_BYTES * size // limits.RUN_QUEUE
    (folder := Path(desk.home.run_folder(runs[0].key))).mkdir(parents=True)
    (folder / "log").write_text(line * (length // len(line)))
    person, lead, names = desk.operator(), desk.seat("web#lead"), iter(range(TRIALS))
    person.call("Notify", action="add", command=["true"])

    def name():
        number = next(names)
        desk.seat("web", TIELINE_SESSION_ID=f"session{number}").call("Name", name=f"named{number}")

    requests = {
        "a task for the queue": lambda: lead.send("REQUEST", texts.text(), to=["api"], direct=True),
        "oncall": lambda: person.call("OnCall"),
        "logs, of 1.6 and 16 MB": lambda: list(person.stream("Logs", seat=runs[0].seat)),
        "pending --operator": lambda: person.call("Pending"),
        "digest": lambda: person.call("Digest", peek=True),
        "notify test": lambda: person.call("Notify", action="test"),
        "away": lambda: person.call("Away"),
        "name": name,
        "open --sign-out": lambda: person.call("SignOut"),
    }
    with stalls.Bystander(desk) as other:
        trials = {what: [other.watch(work) for _ in range(TRIALS)] for what, work in requests.items()}
        (share,) = measure.idle_share([desk.pid], 12)
        rest = other.watch(lambda: time.sleep(6))
        trials["the node's time in a second of waiting"] = [rest | {"takes": share / 100}]
        trials["stop --all"] = [other.watch(lambda: person.call("Stop", all=True))]
    assert not [run for run in person.call("OnCall")["projects"][0]["runs"] if run["state"] != "ended"]
    desk.lose_state()
    return {what: [stalls.median(each, key) for key in ("takes", "longest")] for what, each in trials.items()}


def _fill(core, desk, size):
    """The day's one start is spent, so every run stays in the queue."""
    terms = {"agent": "claude", "folder": str(desk.cwd), "login": {"HOME": "/"}, "daily_starts": 1}
    core.on_call.projects.add(stalls.seat(core, "api#owner"), api.AddOnCallRequest(terms=terms))
    core.ctx.tables.spending.add("api", time.time(), 1, None)
    lead, seats = stalls.seat(core, "web#lead"), [stalls.seat(core, f"p{n}#dev") for n in range(size)]

    def send(seat, type, to=(), **fields):
        request = api.SendRequest(type=type, text=texts.text(), to=to, direct=bool(to), **fields)
        return core.sending.send(seat, request, reply="re" in fields).id

    task = send(core.seats.operator(), "REQUEST")
    for seat in seats:
        send(lead, "REQUEST", ["api"])
        send(seat, "ANSWER", re=task, outcome="done")
        send(seat, "QUESTION", ["operator"])
        core.presence.set_activity(seat, "needs_user")
        core.on_call.dialogs.open(
            core.ctx.new_id(), seat.name, "Bash", "ls", location="tmux", answerable=False
        )
    return core.ctx.tables.runs.unfinished()
