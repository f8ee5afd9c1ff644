"""Who may call each method, and who may emit each event. A new one of either needs a row here."""

import json
import subprocess
import sys

import pytest

from tests.support.machines import TIELINE, until
from tieline import Forbidden, TielineError, Unauthenticated, afar, local
from tieline.cli.frame import Answer
from tieline.rules import emitting
from tieline.rules.roles import Party
from tieline_proto import events_pb2, node_pb2

TOKEN, AGENT, PERSON = range(3)
SOON = {"timeout": 0.01}
# A method, the least kind of caller that may call it, and on what terms.
# The last two end the seat and the node.
CALLS = [
    *((name, TOKEN, {}) for name in ("Whoami", "Env", "Agents", "Focus", "Quiet", "Busy", "Rooms")),
    *((name, TOKEN, {}) for name in ("Inbox", "MarkRead", "Unread", "History", "Search", "Show")),
    *(
        (name, TOKEN, {})
        for name in ("Send", "Reply", "Status", "Pending", "PendingPage", "Withdraw", "Working")
    ),
    *((name, TOKEN, {}) for name in ("Ring", "Answer", "Decline", "Say", "Hangup", "Calls")),
    ("Wait", TOKEN, SOON),
    ("AwaitAnswer", TOKEN, SOON),
    ("Gather", TOKEN, SOON),
    ("Fetch", AGENT, SOON),
    ("Name", AGENT, {}),
    ("Container", AGENT, {}),
    ("Send", AGENT, {"reassign": "a"}),
    *((name, AGENT, terms) for name in ("Send", "Reply") for terms in ({"attach": ["a"]}, {"branch": ""})),
    *((name, AGENT, {}) for name in ("Save", "Up", "Log", "Stats", "Prune", "Doctor", "Peers", "Tunnel")),
    *((name, AGENT, {}) for name in ("Invite", "Join", "Offer", "Adopt", "Revoke", "Leave", "Trust")),
    ("Sync", AGENT, SOON),
    ("Invites", AGENT, {}),
    ("CancelInvite", AGENT, {}),
    *((name, PERSON, {}) for name in ("ConfirmPeers", "Rename", "SetRole")),
    ("Invite", AGENT, {"role": "guest"}),
    ("Invite", PERSON, {"role": " Admin"}),
    ("Invite", PERSON, {"reusable": True}),
    ("Invite", PERSON, {"jobs": ["api"]}),
    ("Adopt", PERSON, {"role": "admin"}),
    ("Revoke", PERSON, {"recovery_key": "k"}),
    ("Trust", PERSON, {"host": "box", "allow": ["start"]}),
    ("Trust", PERSON, {"host": "box", "deny": ["wake"]}),
    *((name, PERSON, {}) for name in ("Backup", "Open", "RecoveryKey", "Digest", "Notify", "SignOut")),
    ("Away", PERSON, {}),
    *((name, AGENT, {}) for name in ("OnCall", "Logs", "Stop", "Report", "AwaitOrders", "Permit")),
    *((name, PERSON, {}) for name in ("AddOnCall", "RemoveOnCall", "Approve", "Deny")),
    ("Stop", PERSON, {"all": True}),
    ("Release", TOKEN, {}),
    ("Down", AGENT, {}),
]
NODES = "admin member guest"
# An event, and the roles from which it is taken.
EVENTS = {
    "entry": NODES,
    "withdrawal": NODES,
    "marks": NODES,
    "copies": NODES,
    "chunk": NODES,
    "set_aside": NODES,
    "want": NODES,
    "lack": NODES,
    "rest": NODES,
    "told": "admin member",
    "note": "",
    "dialog": "admin member",
    "errand": "admin member",
}


def refusal(desk, method, request, env, token="", socket=""):
    """Why the caller was turned away for its kind, if it was."""
    headers = {"x-tieline-text": "1"} | ({"authorization": f"Bearer {token}"} if token else {})
    node = local.Local(desk.home, local.describe(env, str(desk.cwd)))
    node.afar = afar.Way(socket, "", "") if socket else None
    with node.post(f"/v1/{method}", json.dumps(request).encode(), headers) as response:
        lines = response.read().splitlines()
    try:
        for line in lines:
            Answer(json.loads(line))
    except (Forbidden, Unauthenticated) as error:
        return str(error)
    except TielineError:
        pass
    return ""


def test_every_method_and_every_event_has_a_row():
    assert {row[0] for row in CALLS} == set(node_pb2.DESCRIPTOR.services_by_name["Node"].methods_by_name)
    assert set(EVENTS) == {field.name for field in events_pb2.Event.DESCRIPTOR.oneofs_by_name["body"].fields}


@pytest.mark.parametrize("kind", [TOKEN, AGENT, PERSON], ids=["token", "agent", "person"])
def test_each_kind_of_caller_may_call_just_its_methods(lab, kind):
    desk = lab.machine()
    agent = desk.seat("api", TIELINE_SESSION_ID="s-1")
    token = agent.call("Env")["token"] if kind == TOKEN else ""
    for method, least, request in CALLS:
        if token and method == "Down":
            token = agent.call("Env")["token"]
        said = refusal(desk, method, request, desk.env if kind == PERSON else agent.env, token)
        wanted = "" if kind >= least else "seat's token" if kind == TOKEN else "person's alone"
        assert wanted in said and bool(said) == bool(wanted), (method, request)


def test_a_containers_socket_carries_the_rights_of_a_token(lab, monkeypatch):
    desk = lab.machine()
    socket = desk.call("Container")["socket"]
    monkeypatch.setattr(afar, "may_need_hands", lambda *_: False)
    for method, least, request in CALLS:
        said = refusal(desk, method, request, {}, socket=socket)
        assert ("to a container" in said) == bool(said) == (least > TOKEN), (method, request)


@pytest.mark.parametrize("role", ["admin", "member", "guest", "relay", "job"])
def test_each_role_may_emit_just_its_events(role):
    for kind, roles in EVENTS.items():
        event = events_pb2.Event(version=1, id="0123456789abcdef", **{kind: {}})
        fault = emitting.event_fault(event, Party(role, set())) or ""
        assert ("may not send" not in fault) == (role in roles.split()), kind


# A harness under any name. It reports through a hook, and runs each line in a shell with no variables.
HARNESS = """
import os, subprocess, sys
own = {"CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_SESSION_ID": "s-1"}
event = b'{"session_id": "s-1", "hook_event_name": "SessionStart"}'
subprocess.run([sys.argv[1], "hook", "claude"], input=event, env=os.environ | own, stdout=subprocess.DEVNULL)
for line in sys.stdin:
    print(subprocess.run(line, shell=True, stdin=subprocess.DEVNULL, capture_output=True).stderr, flush=True)
"""
PERSONS = ("invite box --admin", "open --print", "backup b.tar", "recovery-key", "pending --operator")


def test_no_variable_gets_an_agents_shell_the_persons_rights(lab):
    desk = lab.machine(listen=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    harness = lab.start([sys.executable, "-c", HARNESS, TIELINE], env=desk.env, cwd=desk.cwd, **pipes)
    lines = [f"tieline {command}" for command in (*PERSONS, "restore b.tar")]
    lines.append("TIELINE_SESSION_ID=other tieline send fact Yes --operator")
    said = harness.communicate("\n".join(lines))[0].splitlines()
    assert len(said) == len(lines) and all("person's alone" in line for line in said), said
    assert "was refused Invite" in desk.run("log").stdout

    # No hook has reported this one, and only the shell above the command shows what it is.
    script = f"env -u GEMINI_CLI {TIELINE} open --print; exit $?"
    done = subprocess.run(["sh", "-c", script], env=desk.env | {"GEMINI_CLI": "1"}, capture_output=True)
    assert b"person's alone" in done.stderr and "http" in desk.run("open", "--print").stdout


def test_a_plain_invite_by_an_agent_is_logged_and_put_before_the_person(lab):
    desk = lab.machine(listen=True)
    desk.seat("api#dev").call("Invite", host="box")
    desk.call("Invite", host="laptop")
    log, waiting = desk.run("log").stdout, desk.run("pending", "--operator").stdout
    assert "api#dev invited box as member" in log and "The person invited laptop" in log
    assert "api#dev invited box" in waiting and "laptop" not in waiting


def test_an_agents_log_shows_only_what_its_seat_may_read(lab):
    desk = lab.machine()
    lead, dev, other = (desk.seat(name) for name in ("web#lead", "api#dev", "docs#c"))
    lead.call("Rooms", action="create", room="ops")
    lead.send("FACT", "For all", room="main")
    lead.send("FACT", "Hush one", room="ops")
    dev.call("Working", id=lead.send("REQUEST", "Hush two", to=["api"], direct=True)["id"], note="Hush three")
    lead.fails("send", "fact", "Hush four", "--to", "nobody")
    logs = [reader.run("log").stdout for reader in (other, dev, lead, desk)]
    assert [log.count("Hush") for log in logs] == [0, 2, 4, 4] and "For all" in logs[0]


@pytest.mark.parametrize(("value", "seat"), [("0", "work#shell"), ("false", "work#shell"), ("1", "operator")])
def test_the_operator_variable_is_off_unless_it_is_on(lab, value, seat):
    assert lab.machine().json("whoami", env={"TIELINE_OPERATOR": value})["seat"] == seat


def test_a_token_ends_with_its_release_for_good(lab):
    desk = lab.machine()
    dev = desk.seat("api#dev", TIELINE_SESSION_ID="s-1")
    token = dev.call("Env")["token"]
    dev.call("Release")
    assert "not a seat's token" in refusal(desk, "Whoami", {}, {}, token)
    until(lambda: dev.call("Env")["token"] != token)
    assert "not a seat's token" in refusal(desk, "Whoami", {}, {}, token)
