"""An install takes effect, or `install` and `doctor` both say why not."""

import json
import tomllib

import pytest

from tests.harness.homes import TIELINE, check, edit, files, tieline, write

CODEX, HOOKS = ".codex/config.toml", ".codex/hooks.json"
CLAUDE, GEMINI, OPENCODE = ".claude/settings.json", ".gemini/settings.json", ".config/opencode/opencode.json"
THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
EVENTS = "session_start user_prompt_submit post_tool_use permission_request stop interrupt session_end"
OUR_PLACES = [
    *(f"{event}:0:0" for event in EVENTS.split()),
    "pre_tool_use:0:0",
    "session_start:0:1",
    "stop:0:1",
    "permission_request:0:1",
]


def trust(home, places, hooks=HOOKS):
    with (home / CODEX).open("a") as file:
        for place in places:
            file.write(f'\n[hooks.state."{home / hooks}:{place}"]\ntrusted_hash = "of {place}"\n')


def trusted(home):
    records = tomllib.loads(files(home)[CODEX])["hooks"]["state"]
    return {key.partition(":")[2]: record["trusted_hash"] for key, record in records.items()}


@pytest.mark.parametrize(
    ("harness", "name", "text", "cause"),
    [
        ("claude", CLAUDE, {"disableAllHooks": True}, "`disableAllHooks`"),
        ("claude", "project/.claude/settings.local.json", {"disableAllHooks": True}, "settings.local.json"),
        ("claude", CLAUDE, {"permissions": {"deny": ["mcp__*"]}}, "`permissions.deny`"),
        ("claude", CLAUDE, {"allowedMcpServers": [{"serverName": "db"}]}, "`allowedMcpServers`"),
        ("claude", CLAUDE, "// Mine.\n{}", "not plain JSON"),
        ("codex", CODEX, "[features]\nhooks = false\n", "`features.hooks`"),
        ("codex", CODEX, "[mcp_servers.tieline]\nenabled = false\n", "`mcp_servers.tieline.enabled`"),
        ("codex", HOOKS, "// Mine.\n{}", "not plain JSON"),
        ("gemini", GEMINI, {"hooksConfig": {"enabled": False}}, "`hooksConfig.enabled`"),
        ("gemini", GEMINI, {"hooksConfig": {"disabled": ["tieline"]}}, "`hooksConfig.disabled`"),
        ("gemini", GEMINI, {"mcp": {"allowed": ["other"]}}, "`mcp.allowed`"),
        ("gemini", ".gemini/mcp-server-enablement.json", {"tieline": {"enabled": False}}, "enablement"),
        ("opencode", OPENCODE, {"mcp": {"tieline": {"enabled": False}}}, "`mcp.tieline.enabled`"),
        ("opencode", OPENCODE, {"permission": {"*": "deny", "read": "allow"}}, "`permission`"),
        ("opencode", "project/opencode.json", {"tools": {"tieline_*": False}}, "`tools`"),
        ("pi", ".pi/agent/settings.json", {"extensions": ["-builtin:mcp"]}, "`extensions`"),
        ("pi", ".pi/agent/mcp.json", {"mcpServers": {"tieline": {"enabled": False}}}, "tieline.enabled`"),
        ("copilot", ".copilot/settings.json", {"disableAllHooks": True}, "`disableAllHooks`"),
        ("copilot", ".copilot/settings.json", {"disabledMcpServers": ["tieline"]}, "`disabledMcpServers`"),
        ("qwen", ".qwen/settings.json", {"mcp": {"excluded": ["tie*"]}}, "`mcp.excluded`"),
        ("qwen", ".qwen/settings.json", {"agents": {"crossSessionInbound": "hold"}}, "crossSessionInbound"),
        ("cursor", ".cursor/cli-config.json", {"permissions": {"deny": ["Mcp(*:*)"]}}, "`permissions.deny`"),
        ("cursor", ".cursor/hooks.json", "// Mine.\n{}", "not plain JSON"),
    ],
)
def test_a_setting_that_defeats_an_install_is_named_and_left(home, harness, name, text, cause):
    write(home, {name: text})
    theirs = files(home)
    assert cause in tieline(home, "install", harness)
    assert (found := check(home, harness)).level == "fault" and cause in found.cause
    tieline(home, "uninstall")
    assert files(home) == theirs


def test_a_folder_that_is_not_trusted_and_a_switch_in_the_environment_are_named(home):
    write(home, {".gemini/trustedFolders.json": {str(home): "DO_NOT_TRUST"}})
    assert "does not trust" in tieline(home, "install", "gemini")
    assert "trust that folder" in tieline(home, "install", "codex", "--project")
    write(home, {CODEX: f'[projects."{home / "project"}"]\ntrust_level = "trusted"\n'})
    assert "trust that folder" not in check(home, "codex").cause
    assert "OPENCODE_PURE" in tieline(home, "install", "opencode", OPENCODE_PURE="1")


def test_a_setting_that_a_nearer_one_overrides_is_no_obstacle(home):
    write(
        home, {CLAUDE: {"disableAllHooks": True}, "project/.claude/settings.json": {"disableAllHooks": False}}
    )
    write(home, {OPENCODE: {"permission": {"*": "deny", "tieline_*": "allow"}}})
    tieline(home, "install")
    assert check(home, "claude").level == check(home, "opencode").level == "ok"


def test_a_harness_never_installed_is_a_warning_and_a_missing_hook_or_moved_program_a_fault(home):
    assert check(home, "gemini").level == "warning"
    for old, new in [("AfterAgent", "AfterModel"), (TIELINE, "/old/tieline")]:
        tieline(home, "install", "gemini")
        assert check(home, "gemini").level == "ok"
        edit(home, GEMINI, old, new)
        assert (
            found := check(home, "gemini")
        ).level == "fault" and found.fix == "Run `tieline install gemini`."


def test_codex_is_well_only_once_each_hook_of_ours_is_trusted(home):
    write(home, {HOOKS: {"hooks": {"SessionStart": [THEIRS]}}})
    tieline(home, "install")
    trust(home, OUR_PLACES)
    assert "for SessionStart until you trust" in check(home, "codex").cause
    trust(home, ["session_start:1:0", "session_start:1:1"])
    assert check(home, "codex").level == "ok" and "Trust" not in tieline(home, "install")
    edit(home, HOOKS, TIELINE, "/old/tieline")
    assert "Trust tieline's hooks" in tieline(home, "install")
    assert trusted(home)["session_start:0:0"]


@pytest.mark.parametrize(("flags", "name"), [((), HOOKS), (("--project",), f"project/{HOOKS}")])
def test_a_later_hook_of_the_users_keeps_its_trust_when_ours_go(home, flags, name):
    write(home, {CODEX: 'model = "x"\n'})
    tieline(home, "install", *flags)
    hooks = json.loads(files(home)[name])
    hooks["hooks"]["Stop"].append(THEIRS)
    write(home, {name: hooks})
    trust(home, [*OUR_PLACES, "stop:1:0"], name)
    tieline(home, "uninstall", *flags)
    assert trusted(home) == {"stop:0:0": "of stop:1:0"}


def test_the_records_of_trust_in_our_hooks_go_with_them(home):
    write(home, theirs := {CODEX: 'model = "x"\n'})
    tieline(home, "install")
    trust(home, OUR_PLACES)
    tieline(home, "uninstall")
    assert files(home) == theirs
