"""The real harnesses in their other modes, and under other settings."""

import json

import pytest

from tests.harness import stories
from tests.harness.model import Use
from tests.harness.programs import Claude, Codex, Gemini, OpenCode

pytestmark = pytest.mark.timeout(600)

ASK_CODEX = """
import json, subprocess, sys
codex = subprocess.Popen(["codex", "app-server"], stdin=-1, stdout=-1, text=True)
hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
for message in (hello, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {}}):
    print(json.dumps(message), file=codex.stdin, flush=True)
print(next(line for line in codex.stdout if json.loads(line).get("id") == 2))
codex.kill()
"""


def test_claude_code_reads_and_answers_in_plan_mode_and_outlives_its_second_terminal(user, peer):
    claude = Claude(user, "api")
    claude.flags, claude.ready = ("--permission-mode", "plan"), "plan mode"
    claude.start().turn("Plan the work")
    stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer)
    first = claude.window
    claude.start("--continue").kill()
    claude.window = first
    for _ in range(2):
        stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer)


def test_gemini_reads_and_answers_in_plan_mode_and_is_headless_when_piped(user, peer):
    gemini = Gemini(user, "api").start("--approval-mode", "plan")
    gemini.becomes(headless=False)
    peer.send("QUESTION", "Which port?", to=[gemini.seat()["seat"]])
    gemini.turn("Plan the work", Use("inbox"), stories.answering("8080"))
    assert [entry["text"] for entry in peer.inbox()] == ["8080"]
    gemini.kill()
    user.run("gemini", *gemini.flags, cwd=gemini.folder, env=gemini.env, stdin="A piped task")
    assert "A piped task" in gemini.requests[-1].whole and "[tieline]" not in gemini.requests[-1].whole


def test_codex_under_a_profile_named_review_is_attended_and_its_subagents_shell_only_peeks(user, peer):
    codex = Codex(user, "api")
    user.write(".codex/review.config.toml", 'sandbox_mode = "danger-full-access"\n')
    stories.joins_and_sends(codex.start("--profile", "review"), peer)
    stories.keeps_its_mail_from_a_subagent(codex, peer, by_shell=True)


def test_the_first_codex_exec_after_an_install_has_the_tools_although_no_node_runs(sandbox):
    codex = Codex(user := sandbox.user("desk"), "api")
    config = user.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("mcp_optional_startup_grace_ms = 0", ""))
    codex.will(Use("send", {"type": "FACT", "text": "Hello"}), "Done.")
    codex.headless("Say hello")
    assert "Sent FACT" in codex.requests[1].news


def test_opencode_with_an_agent_named_run_is_woken_at_the_reasoning_level_it_had(user, peer):
    opencode = OpenCode(user, "api").start("--agent", "run")
    opencode.press("C-t")
    opencode.shows("deep")
    [asked] = opencode.turn("Think hard")
    bell = stories.is_woken_once_by_a_question_and_not_by_a_fact(opencode, peer)
    assert asked.body["reasoning_effort"] == bell.body["reasoning_effort"] == "high"
    assert "Nothing waits" not in json.dumps(bell.body["messages"][0])


def test_codex_and_doctor_agree_on_trust_and_a_later_hook_keeps_it(sandbox):
    def listed():
        return json.loads(user.run("python", "-c", ASK_CODEX))["result"]["data"][0]["hooks"]

    user = sandbox.user("desk")
    Codex(user, "api")
    hooks = json.loads((user.home / ".codex/hooks.json").read_text())
    hooks["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "say done"}]})
    user.write(".codex/hooks.json", hooks)
    with (user.home / ".codex/config.toml").open("a") as config:
        for hook in listed():
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    assert user.tieline("install", "codex")["steps"] == []
    user.tieline("uninstall", "codex")
    assert [(hook["command"], hook["trustStatus"]) for hook in listed()] == [("say done", "trusted")]
