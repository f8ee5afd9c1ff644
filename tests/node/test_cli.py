"""The real command, as scripts use it."""

import json
import os
import pty
from datetime import datetime

import pytest

from tests.support.machines import until
from tieline import columns
from tieline.cli import commands, parser

ENTRY = (
    "id ts from to type room re text tldr wakes sibling clipped copies state evidence received_at age_seconds"
)


def has(result, keys):
    return set(keys.split()) <= result.keys()


def test_a_conversation_in_json_has_the_promised_keys(lab):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead", take=False), desk.seat("api#dev", take=False)
    assert dev.json("whoami") == {
        "seat": "api#dev",
        "address": "api@desk#dev",
        "project": "api",
        "host": "desk",
        "rooms": ["main"],
        "unread": 0,
        "profile": "default",
    }
    sent = lead.json("send", "Question", "Où est le café?", "--to", "API")
    assert has(sent, "id ts from notices") and (sent["wakes"], sent["queued"]) == (["api#dev"], False)
    assert datetime.fromisoformat(sent["ts"]).tzinfo
    assert dev.json("wait", "--once")["entries"][0]["id"] == sent["id"]
    (entry,) = dev.json("inbox", "--peek")["entries"]
    assert has(entry, ENTRY) and (entry["re"], entry["sibling"], entry["copies"]) == (None, False, 0)
    assert dev.json("inbox")["remaining"] == 0 and dev.json("inbox")["entries"] == []
    assert [entry["id"] for entry in dev.json("unread", 1)["entries"]] == [sent["id"]]
    dev.run("working", sent["id"][:6], "looking")
    (recipient,) = lead.json("pending")["recipients"]
    assert has(recipient, "seat evidence as_of explanation") and recipient["state"] == "working"
    dev.run("reply", sent["id"][:6], "Ici.")
    assert lead.json("status", sent["id"])["recipients"][0]["state"] == "answered"
    assert [entry["text"] for entry in lead.json("history", "--thread", sent["id"])["entries"]][1] == "Ici."
    assert has(lead.json("agents")["seats"][0], "seat liveness activity wakeable focus evidence as_of")
    dev.run("focus", "orders", "--files", "a.py, b.py")
    assert desk.seat("api#qa").json("focus", "--files", "b.py")["overlaps"][0]["files"] == ["b.py"]
    assert [room["name"] for room in dev.json("rooms", "create", "Ops")["rooms"]] == ["main", "ops"]
    assert dev.json("quiet", "--for", "10m")["quiet"] and not dev.json("quiet", "--off")["quiet"]
    assert dev.json("busy", "rebasing")["activity"] == "busy"
    assert (
        has(call := lead.json("call", "api#dev", "schema", "Talk?"), "id reason")
        and call["state"] == "voicemail"
    )
    (
        dev.run("busy", "--off"),
        lead.run("call", "api#dev", "schema", "Now?"),
        dev.run("answer"),
        dev.run("say", "Yes"),
    )
    lead.run("hangup", "Agreed.")
    assert has(dev.json("calls")["calls"][0], "id state caller callee lines")
    assert desk.json("stats")["wakeups"] == 1
    kinds = [json.loads(line)["kind"] for line in desk.run("log", "--json").stdout.splitlines()]
    assert {"entry", "delivered", "woken", "read", "ring", "busy", "answer", "line", "hangup"} <= set(kinds)


def test_search_takes_words_as_words_and_keeps_to_what_the_seat_may_read(lab):
    desk = lab.machine()
    lead, _, other = (desk.seat(name) for name in ("web#lead", "api#dev", "docs#c"))
    lead.send("FACT", 'Le café: "NOT" ready OR not*')
    lead.send("FACT", "A secret café", to=["api"], direct=True)
    assert [len(seat.json("search", "CAFE")["entries"]) for seat in (lead, other)] == [2, 1]
    for words, found in (('"not OR', 1), ("cafe* NEAR(", 0), ("text:café", 0), ("'; DROP --", 0)):
        assert len(other.call("Search", words=words)["entries"]) == found


def test_ask_prints_the_answer_or_exits_3_and_leaves_the_question_open(lab):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    asking = lead.spawn("ask", "api", "Which port?", "--json")
    (question,) = until(dev.inbox)
    desk.kill()
    dev.run("reply", question["id"], "8080")
    assert json.loads(asking.stdout.read())["text"] == "8080" and asking.wait() == 0
    assert "stays open" in lead.fails("ask", "api", "Which host?", "--timeout", "1s", code=3)
    assert len(lead.json("pending")["asks"]) == 1


def test_bad_usage_exits_2_and_a_refusal_1_with_one_line(lab):
    desk = lab.machine()
    for arguments, code, cause in [
        (["sned"], 2, "Did you mean send"),
        (["send", "fact"], 2, "TEXT"),
        (["send", "fact", "x", "--too", "api"], 2, "--too"),
        (["send", "fact", "x", "--room", "main", "--direct"], 2, "--direct"),
        (["send", "fact", "x", "--expires", "soon"], 2, "90s"),
        (["prune", "--older-than", "30"], 2, "no unit"),
        (["prune", "--older-than", "1M"], 2, "unclear"),
        (["send", "fact", "x", "--expires", "1M"], 2, "unclear"),
        (["send", "fact", "x", "--expires", "0"], 2, "over at once"),
        (["send", "fact", "-", "--tldr", "-"], 1, "Only one argument"),
        (["send", "fact", "x", "--to", ","], 1, ""),
        (["send", "fact", "two", "words"], 2, "in quotes"),
        (["inbox", "--limit", "-1"], 2, "whole number"),
        (["rooms", "join"], 2, "name the room"),
        (["send", "shout", "x"], 1, "not a type"),
        (["send", "fact", ""], 1, "empty"),
        (["send", "fact", "x", "--to", "\x1b[2Jghost"], 1, "No project"),
        (["send", "fact", os.fsdecode(b"caf\xe9")], 1, "UTF-8"),
        (["status", "zzz"], 1, "not an entry's id"),
        (["hangup"], 1, "not in a call"),
    ]:
        line = desk.fails(*arguments, code=code)
        assert cause in line and line.strip().isprintable()
    assert desk.json("history")["entries"] == []
    assert "refused" in desk.run("log").stdout


def test_under_json_a_refusal_is_also_one_object_on_stdout(lab):
    desk = lab.machine()
    for arguments, code, kind in [
        (["status", "abcdef"], 1, "NotFound"),
        (["send", "fact"], 2, "Invalid"),
        (["sned"], 2, "Invalid"),
        (["wait", "--timeout", "0.1"], 3, "TimedOut"),
    ]:
        done = desk.run(*arguments, "--json", code=code)
        assert json.loads(done.stdout) == {"error": done.stderr.removeprefix("tieline: ")[:-1], "kind": kind}
    assert desk.run("status", "--", "--json", code=1).stdout == ""


def test_lists_are_taken_as_people_type_them_and_a_summary_from_stdin(lab):
    desk = lab.machine()
    for name in ("web#lead", "api#dev"):
        assert desk.seat(name, TIELINE_ROOMS="main ops").call("Whoami")["rooms"] == ["main", "ops"]
    sent = desk.json("send", "fact", "Long.", "--to", "web, api", "--tldr", "-", stdin="Short.")
    assert sorted(sent["wakes"]) == ["api#dev", "web#lead"]
    assert desk.call("Show", id=sent["id"])["tldr"] == "Short."


def test_a_table_lines_up_in_any_script():
    rows = [["決済", "a"], ["cafe\u0301", "b"], ["x", ""]]
    assert columns.aligned(rows) == ["決済  a", "cafe\u0301  b", "x"]


def test_stdin_is_kept_byte_for_byte_or_refused_by_name(lab):
    desk = lab.machine()
    words = "  Café\r\nline two\r\n\r\n"
    sent = desk.json("send", "fact", "-", stdin=words.encode("utf-8-sig"))
    assert desk.call("Show", id=sent["id"])["text"] == words
    assert desk.run("show", sent["id"]).stdout.splitlines()[1:] == [">   Café", "> line two"]
    for data, cause in (
        (words.encode("utf-16"), "UTF-8"),
        (words.encode("latin-1"), "UTF-8"),
        (b"x" * 2**22, "256 KiB"),
    ):
        assert cause in desk.fails("send", "fact", "-", stdin=data)


def test_the_seat_follows_the_variables_and_else_is_the_projects_shell(lab):
    desk = lab.machine()
    (folder := desk.root / "Café App").mkdir()
    assert desk.json("whoami", cwd=folder)["seat"] == "cafe-app#shell"
    session = {"TIELINE_SESSION_ID": "s-1", "TIELINE_ROOMS": " Ops, main ", "TIELINE_PROJECT": "Shop"}
    me = desk.json("whoami", env=session)
    assert len(me["seat"]) == len("shop#") + 8 and me["rooms"] == ["main", "ops"]
    assert desk.json("whoami", env=session, cwd=folder)["seat"] == me["seat"]


def test_a_person_answers_from_a_plain_shell_and_log_follows_it_live(lab):
    desk = lab.machine()
    dev = desk.seat("api#dev")
    log = desk.spawn("log", "--follow", "--json")
    assert desk.run("pending", "--operator").stdout == "Nothing is waiting on you.\n"
    ask = dev.send("QUESTION", "May I force-push?", to=["operator"], direct=True)
    assert ask["id"] in desk.run("pending", "--operator").stdout
    assert "No entry" in desk.seat("docs#c").fails("reply", ask["id"], "Yes, go on.")
    answer = desk.json("reply", ask["id"], "No.")
    assert dev.inbox()[0]["from"] == "operator"
    assert any(json.loads(line)["entry"] == answer["id"] for line in log.stdout)


def test_a_file_crosses_machines_with_progress_on_a_terminal(lab):
    desk, box = lab.mesh("desk", "box")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    until(lambda: "api@box#dev" in lead.seats())
    (desk.cwd / "dump.bin").write_bytes(data := os.urandom(3 << 20))
    box.down()
    screen, terminal = pty.openpty()
    sending = lead.spawn("send", "fact", "The dump.", "--to", "api", "--attach", "dump.bin", stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"/3.0 MiB" not in shown:
        shown += os.read(screen, 4096)
    sending.kill()
    os.close(screen)
    box.up()
    (entry,) = until(dev.inbox)
    files = [dev.json("save", entry["id"], "out", "--timeout", "60s")["files"] for _ in range(2)]
    assert files == [[str(box.cwd / "out" / name)] for name in ("dump.bin", "dump-1.bin")]
    assert (box.cwd / "out" / "dump.bin").read_bytes() == data


@pytest.mark.parametrize("name", commands.summaries())
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit) as ended:
        parser.main([name, "--help"])
    assert ended.value.code == 0 and f"usage: tieline {name}" in capsys.readouterr().out
