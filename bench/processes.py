"""What a short-lived command costs, and what the long-lived processes cost at rest."""

import subprocess
import sys

import psutil

from bench import measure, ours, texts
from bench.measure import timed
from tests.harness.clients import Bridge, Session
from tests.support.machines import TIELINE

BARE = "bare Python"


def _process(shell, *command, stdin="", env=None):
    def run():
        # With a time-out, `subprocess` would poll for the exit.
        done = subprocess.run(
            command, input=stdin, env=env or shell.env, cwd=shell.cwd, capture_output=True, text=True
        )
        assert not done.returncode and not done.stderr, done.stderr

    return timed(run)


def _bare(shell):
    return lambda: _process(shell, sys.executable, "-c", "pass")


def hook(lab, run):
    """A hook with nothing to deliver, whole process"""
    desk = lab.machine()
    session = Session(desk, "bench")
    event = session.event("PostToolUse", tool_name="Bash", tool_input={}, tool_response=texts.text())
    call = {"stdin": event, "env": desk.env | session.env}
    trials = {"tieline hook": lambda: _process(desk, TIELINE, "hook", "claude", **call), BARE: _bare(desk)}
    measure.show_times(times := measure.medians(measure.in_turns(200, trials)))
    assert session.seat()["activity"] == "busy" and "WARNING" not in desk.log()
    measure.compare(times, "tieline hook", BARE, 2.5)


def send(lab, run):
    """`tieline send`, whole process"""
    desk = lab.machine(**ours.SETTINGS)
    writer, reader = desk.seat("web#writer"), desk.seat("api#reader")
    trials = {
        "tieline send": lambda: _process(writer, TIELINE, "send", "FACT", texts.text(), "--to", reader.name),
        BARE: _bare(desk),
        **{name: route.send for name, route in run.references.hcom(lab, "local").items()},
    }
    measure.show_times(times := measure.medians(measure.in_turns(200, trials)))
    measure.compare(times, "tieline send", BARE, 4)


def idle(lab, run):
    """At rest for a minute: a node that is linked to a relay, with one Claude Code session"""
    route = ours.Route(lab, "relay", settings={})
    session = Session(route.near, "bench")
    bridge = Bridge(route.near, "claude", **session.env)
    bridge.use("send", type="FACT", text=texts.text(), to=["api#reader"])
    helpers = {"MCP bridge": bridge.process.pid, "waiting hook": session.waiter().pid}
    pids = {
        "node": route.near.pid,
        "node with no MCP client": route.far.pid,
        "relay": route.relay.process.pid,
        **helpers,
    }
    shares = dict(zip(pids, measure.idle_share(pids.values(), 60), strict=True))
    resident = {name: measure.megabytes(pid) for name, pid in pids.items()}
    for name in pids:
        measure.show(f"{name}, at {shares[name]:.2f}% of a core", f"{resident[name]:.1f} MB")
    added = sum(resident[name] for name in helpers)
    shared = min(resident[name] - psutil.Process(pids[name]).memory_full_info().uss / 1e6 for name in helpers)
    measure.judge("the session's helpers, added up", added, 20, "MB")
    measure.judge("the same, with the pages that they share counted once", added - shared, 20, "MB")
    measure.judge("the node, resident", resident["node"], 80, "MB")
    measure.judge("the node, of a core", shares["node"], 0.2, "%")
