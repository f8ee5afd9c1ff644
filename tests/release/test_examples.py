"""What the user docs show is the promise. Each test here does what a page says, in the way that it says."""

import json
import re
import signal
import subprocess
import sys

import pytest

import tieline
from tests.release import commands, tutorial
from tests.release.pages import DOCS, blocks
from tests.support.machines import until
from tests.support.needs import need

API, REFERENCE = DOCS / "api.md", DOCS / "reference.md"
STALE = "The page is out of date: run `make docs`."


def test_the_tutorial_runs_and_prints_what_it_shows(lab):
    page = tutorial.PAGE.read_text()
    assert tutorial.Reader(lab).follow(page) == page, STALE
    assert "> Version 42." in blocks(tutorial.PAGE, "console")[-1]


def test_the_list_of_commands_is_complete():
    assert commands.render() == commands.PAGE.read_text(), STALE


def test_the_api_pages_examples_run(lab):
    need("curl")
    desk = lab.machine()
    options = {"env": desk.env, "cwd": desk.cwd, "capture_output": True, "text": True, "check": True}
    assert subprocess.run([sys.executable, "-c", *blocks(API, "python")], **options).stdout == "answered\n"
    printed = subprocess.run(["sh", "-ec", "".join(blocks(API, "sh"))], **options).stdout
    assert '"wakes":["api#dev"]' in printed and '"remaining":0' in printed


def test_each_error_on_the_api_page_is_a_public_class():
    names = re.findall(r"^\| `(\w+)` \| \d{3} \|", API.read_text(), re.MULTILINE)
    assert len(names) >= 9 and all(issubclass(getattr(tieline, name), tieline.TielineError) for name in names)


def curl(seat, route, body, *headers, token="$TIELINE_TOKEN"):
    script = (
        'eval "$(tieline env)"; route=$1; shift; '
        f'curl -s -w "\\n%{{http_code}}" "$TIELINE_URL$route" -H "Authorization: Bearer {token}" "$@"'
    )
    flags = [word for header in headers for word in ("-H", header)]
    command = ["sh", "-ec", script, "sh", route, "-d", json.dumps(body), *flags]
    answer, status = subprocess.check_output(command, env=seat.env, cwd=seat.cwd, text=True).rsplit("\n", 1)
    return int(status), json.loads(answer)


def test_the_curl_routes_take_their_keys_and_give_their_statuses(lab):
    need("curl")
    desk = lab.machine(send_budget=4, send_refill=1)
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    peer = "/sessions/api%23dev/peer-message"

    status, sent = curl(lead, peer, {"text": "Rebase.", "tldr": "Rebase"}, "X-Client-Request-Id: once")
    assert (status, sent["type"], sent["wakes"]) == (200, "REQUEST", ["api#dev"])
    assert curl(lead, peer, {"text": "Rebase.", "tldr": "Rebase"}, "X-Client-Request-Id: once") == (200, sent)
    assert curl(dev, "/sessions/web%23lead/peer-message", {"text": "Rebased."})[1]["type"] == "ANSWER"
    assert curl(lead, "/rooms/main/broadcast", {"type": "FACT", "text": "Frozen."})[1]["room"] == "main"
    assert curl(dev, "/session/api%23dev/queue", {"text": "Test next."})[1]["type"] == "FACT"
    assert sorted(entry["text"] for entry in dev.inbox()) == ["Frozen.", "Rebase.", "Test next."]

    def refusal(*arguments, **options):
        status, answer = curl(lead, *arguments, **options)
        assert answer["error"]
        return status, answer["kind"]

    assert refusal("/rooms/main/broadcast", {"text": "No type."}) == (400, "Invalid")
    assert refusal(peer, {"text": "Hello."}, token="wrong") == (401, "Unauthenticated")
    assert refusal(peer, {"text": "Hello."}, "X-AMC-Source-Session-Id: other") == (403, "Forbidden")
    assert refusal("/sessions/nobody%23here/peer-message", {"text": "Hello."}) == (404, "NotFound")
    assert refusal(peer, {"text": "Another."}, "X-Client-Request-Id: once") == (409, "Conflict")
    for number in range(3):
        assert curl(lead, peer, {"text": f"Job {number}.", "confirmInterruptTurn": True})[0] == 200
    assert refusal(peer, {"text": "One more."}) == (429, "OverBudget")
    status, parked = curl(lead, peer, {"text": "One more.", "queueIfLimited": True})
    assert (status, parked["parked"]) == (202, True)


def test_the_exit_codes_are_those_of_the_reference(lab):
    desk = lab.machine()
    lead, _ = desk.seat("web#lead"), desk.seat("api#dev")
    lead.run("whoami", code=0)
    lead.fails("send", "FACT", "Hello.", "--to", "nobody", code=1)
    lead.fails("send", code=2)
    lead.run("wait", "--once", "--timeout", "0.1", code=3)
    # A run in the background ignores Ctrl-C, and so would its children.
    asking = lead.spawn(
        "ask", "api#dev", "Which port?", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    until(lambda: "Which port?" in lead.run("pending").stdout, "the question")
    asking.send_signal(signal.SIGINT)
    assert asking.wait(60) == 130 and "Which port?" in lead.run("pending").stdout


def test_an_entry_and_a_send_have_the_keys_that_the_reference_lists(lab):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    sent = lead.json("send", "QUESTION", "-", "--to", "api", stdin="Which port?\n")
    (entry,) = dev.json("inbox")["entries"]
    table = REFERENCE.read_text().partition("## An entry in JSON")[2].partition("\n## ")[0]
    keys = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE)))
    assert len(keys) > 20 and set(keys) <= entry.keys() and entry["text"] == "Which port?\n"
    assert sent.keys() >= {"id", "ts", "from", "to", "type", "room", "wakes", "queued", "parked", "notices"}


@pytest.mark.parametrize(
    ("variables", "seat", "rooms"),
    [
        ({}, "work#shell", ["main"]),
        ({"TIELINE_PROJECT": "api", "TIELINE_SEAT": "dev"}, "api#dev", ["main"]),
        ({"TIELINE_SESSION_ID": "one", "TIELINE_ROOMS": "main,ops"}, "work#[0-9a-f]{8}", ["main", "ops"]),
    ],
)
def test_variables_choose_the_seat_and_its_rooms(lab, variables, seat, rooms):
    me = lab.machine(up=False).json("whoami", env=variables)
    assert re.fullmatch(seat, me["seat"]) and me["rooms"] == rooms


def test_a_session_ends_with_the_process_that_its_variable_names(lab):
    desk, program = lab.machine(), lab.start(["sleep", "600"])
    name = desk.json("whoami", env={"TIELINE_SESSION_ID": "one", "TIELINE_SESSION_PID": str(program.pid)})[
        "seat"
    ]
    assert desk.seats()[name]["liveness"] == "live"
    program.kill()
    program.wait()
    until(lambda: desk.seats(all=True)[name]["liveness"] == "gone", "the seat to go")


def test_a_variable_outranks_the_settings_file(lab):
    desk = lab.machine(up=False, host="from-variable")
    desk.home.make()
    with open(desk.home.config, "w") as config:
        config.write('host = "from-file"\n')
    assert desk.up()["host"] == "from-variable"
