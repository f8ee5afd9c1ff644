"""What a user has put in a harness's files outlasts `install` and `uninstall`, and does not leak."""

import errno
import json
import os
import tomllib
from pathlib import Path

import pytest

from tests.harness.homes import TIELINE, check, edit, files, tieline, write
from tieline import disk
from tieline.harness.install import records, toml

CODEX, CLAUDE, GEMINI = ".codex/config.toml", ".claude/settings.json", ".gemini/settings.json"
SKILL = ".agents/skills/tieline/SKILL.md"


def test_copies_go_in_the_state_folder_and_so_do_those_of_an_older_release(home):
    secret = '{"mcpServers": {"db": {"env": {"TOKEN": "hunter2"}}}}'
    write(home, {"project/.mcp.json": secret, "project/.mcp.json.tieline-1.bak": "older hunter2"})
    changes = json.loads(tieline(home, "install", "claude", "--project", "--json"))["changes"]
    assert [name for name, text in files(home).items() if "hunter2" in text] == ["project/.mcp.json"]
    copy = Path(changes[0]["backup"])
    assert copy.is_relative_to(home / ".tieline") and copy.stat().st_mode & 0o077 == 0
    assert {path.read_text() for path in copy.parent.glob("copy-*")} == {secret, "older hunter2"}


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_dry_run_shows_nothing_of_the_users(home, command):
    beside = [{"type": "command", "command": c} for c in ("/old/tieline hook claude", "curl hunter2")]
    theirs = {
        GEMINI: '{"apiKey": "hunter2"}',
        CLAUDE: json.dumps({"hooks": {"Stop": [{"hooks": beside}]}}),
        CODEX: 'mcp_servers = {tieline = {command = "/old/tieline", args = ["mcp"], env = {K = "hunter2"}}}',
    }
    write(home, theirs)
    shown = tieline(home, command, "--dry-run")
    assert "hunter2" not in shown and CODEX in shown and files(home) == theirs
    assert (f"{TIELINE} hook gemini" in shown) == (command == "install")


@pytest.mark.parametrize(
    ("harness", "name", "old", "new", "remark"),
    [
        ("gemini", GEMINI, '"trust": true', '"trust": false', "set to ask"),
        ("gemini", GEMINI, '"trust": true', '"env": {"A": "b"}', "set to ask"),
        ("codex", CODEX, '"approve"', '"prompt"', "set to ask"),
        ("codex", CODEX, '"TIELINE_ROOMS"', '"TIELINE_ROOMS", "MINE"', ""),
        ("claude", CLAUDE, '"mcp__tieline"', '"mcp__tieline__inbox"', "set to ask"),
        ("claude", CLAUDE, '"allow"', '"ask"', "set to ask"),
        ("claude", CLAUDE, '"timeout": 15', '"timeout": 5', ""),
        ("claude", CLAUDE, f'"{TIELINE} hook', f'"TIELINE_ROOMS=ops {TIELINE} hook', ""),
        ("gemini", SKILL, "Send no thanks", "Send few thanks", ""),
        ("opencode", ".config/opencode/plugins/tieline.js", "15000", "30000", ""),
    ],
)
def test_a_stricter_setting_an_added_variable_and_an_edit_are_kept(home, harness, name, old, new, remark):
    tieline(home, "install", harness)
    edit(home, name, old, new)
    theirs, found = files(home), check(home, harness)
    assert remark in found.cause and "tieline install" not in found.fix
    assert found.level == "ok" or harness == "codex"  # Its hooks are not trusted yet.
    tieline(home, "install", harness)
    assert files(home) == theirs
    tieline(home, "uninstall")
    if name == SKILL:
        assert files(home) == {SKILL: theirs[SKILL]}
    else:
        assert not any(TIELINE in text for text in files(home).values())


def test_an_unedited_skill_is_brought_up_to_date_whatever_its_line_ends(home, monkeypatch):
    tieline(home, "install", "gemini")
    write(home, {SKILL: files(home)[SKILL].replace("\n", "\r\n")})
    assert "updated" not in tieline(home, "install", "gemini")
    monkeypatch.setattr("tieline.harness.adapters.base.packaged", lambda name: "Newer words\n")
    assert check(home, "gemini").level == "warning"
    tieline(home, "install", "gemini")
    assert files(home)[SKILL].startswith("Newer words")


def test_codexs_server_is_whole_where_the_tables_parts_lie_apart(home):
    write(
        home,
        {CODEX: '[mcp_servers.a]\ncommand = "a"\n[features]\nx = true\n[mcp_servers.b]\ncommand = "b"\n'},
    )
    tieline(home, "install")
    servers = tomllib.loads(files(home)[CODEX])["mcp_servers"]
    assert {name: each["command"] for name, each in servers.items()} == {
        "a": "a",
        "b": "b",
        "tieline": TIELINE,
    }


def test_an_edit_that_would_not_mean_what_was_meant_is_not_written(home, monkeypatch):
    write(home, {CODEX: 'model = "x"\n'})
    monkeypatch.setattr(toml, "rewrite", lambda text, wanted: f"{text}[mcp_servers.tieline]\n")
    assert "by hand" in tieline(home, "install", status=1)
    assert files(home) == {CODEX: 'model = "x"\n'}


def test_what_a_user_adds_after_the_install_outlasts_the_uninstall(home):
    write(home, {CODEX: 'model = "x"\n', CLAUDE: '{"permissions": {"allow": ["mcp__tieline"]}, "hooks": {}}'})
    before = files(home)
    tieline(home, "install")
    added = "\n# About the screen.\n[tui]\nx = 1\n"
    write(home, {CODEX: files(home)[CODEX] + added})
    edit(home, CLAUDE, '{"permissions"', '{"model": "y", "permissions"')
    tieline(home, "uninstall")
    assert files(home) == {CODEX: before[CODEX] + added, CLAUDE: '{"model": "y", ' + before[CLAUDE][1:]}


def test_nan_does_not_stop_an_install(home):
    write(home, {".claude.json": '{"cost": NaN}', CODEX: "cost = nan\n"})
    tieline(home, "install", "claude", "codex")
    assert all("tieline" in files(home)[name] for name in (".claude.json", CODEX))


def test_a_skills_folder_that_links_to_the_shared_one_is_one_folder(home):
    (home / ".agents/skills").mkdir(parents=True)
    (home / ".claude").mkdir()
    (home / ".claude/skills").symlink_to(home / ".agents/skills")
    tieline(home, "install", "claude", "codex")
    tieline(home, "uninstall", "claude")
    assert (home / SKILL).exists()
    tieline(home, "install", "claude")
    tieline(home, "uninstall")
    assert files(home) == {} and list((home / ".claude/skills").iterdir()) == []


def test_a_harness_with_a_read_only_file_is_skipped_with_what_to_add_and_the_rest_go_on(home):
    write(home, {CLAUDE: "{}", GEMINI: "{}"})
    (home / CLAUDE).chmod(0o444)
    said = tieline(home, "install", status=1)
    assert {name for name, text in files(home).items() if "claude" in name and text != "{}"} == set()
    assert check(home, "gemini").level == "ok"
    (home / CLAUDE).chmod(0o644)
    write(home, {CLAUDE: said[said.index("\n{") : said.index("\n}") + 2]})
    (home / CLAUDE).chmod(0o444)
    tieline(home, "install")
    assert check(home, "claude").level == "ok"


def test_a_write_that_fails_leaves_no_half_install(home, monkeypatch):
    def replace(path, data, real=disk.replace):
        if path.name == "SKILL.md":
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        real(path, data)

    write(home, {CODEX: 'model = "x"\n'})
    monkeypatch.setattr(disk, "replace", replace)
    assert "No space left" in tieline(home, "install", status=1)
    assert files(home) == {CODEX: 'model = "x"\n'}


def test_a_hard_link_stays_one_file(home):
    write(home, {GEMINI: "{}"})
    os.link(home / GEMINI, home / "dotfile")
    tieline(home, "install")
    assert "tieline" in files(home)["dotfile"]


@pytest.mark.parametrize("spelling", ['\\"$HOME/bin/tieline\\"', "~/bin/tieline", "tieline", "uvx tieline"])
def test_hooks_and_servers_in_shared_dotfiles_are_recognised_and_kept(home, spelling):
    (home / "bin").mkdir()
    (home / "bin/tieline").symlink_to(TIELINE)
    tieline(home, "install", "claude")
    edit(home, CLAUDE, TIELINE, spelling)
    edit(home, ".claude.json", TIELINE, "tieline")
    theirs = files(home)
    assert check(home, "claude").level == "ok"
    tieline(home, "install", "claude")
    assert files(home) == theirs
    tieline(home, "uninstall")
    assert list(files(home)) == ["bin/tieline"]


def test_a_doubled_hook_is_left_once_as_the_user_spelled_it(home):
    groups = [
        {"hooks": [{"type": "command", "command": f"{one} hook gemini"}]} for one in (TIELINE, "tieline")
    ]
    write(home, {GEMINI: {"hooks": {"AfterAgent": groups}}})
    tieline(home, "install")
    [group] = json.loads(files(home)[GEMINI])["hooks"]["AfterAgent"]
    assert [one["command"] for one in group["hooks"]] == ["tieline hook gemini"]


def test_a_server_of_the_users_own_under_our_name_is_kept_and_named(home):
    theirs = {CODEX: '[mcp_servers.tieline]\nurl = "http://127.0.0.1:1/mcp"\n'}
    write(home, theirs)
    assert "is your own" in tieline(home, "install")
    tieline(home, "uninstall")
    assert files(home) == theirs


def test_opencodes_entry_is_found_after_a_second_settings_file_appears(home):
    tieline(home, "install", "opencode")
    write(home, later := {".config/opencode/opencode.jsonc": "{}"})
    assert check(home, "opencode").level == "ok"
    tieline(home, "uninstall")
    assert files(home) == later


def test_a_broken_file_that_holds_nothing_of_ours_stops_no_uninstall_and_is_no_fault(home):
    tieline(home, "install", "claude")
    write(home, theirs := {GEMINI: "{", "project/.codex": "", "project/opencode.json": "["})
    assert {check(home, name).level for name in ("gemini", "codex", "opencode")} == {"warning"}
    tieline(home, "uninstall")
    tieline(home, "uninstall", "--project")
    assert files(home) == theirs


def test_what_a_running_harness_writes_during_an_install_is_not_lost(home, monkeypatch):
    def copy(path, data, real=records.copy):
        if data == b'{"starts": 1}':
            write(home, {".claude.json": '{"starts": 2}'})
        return real(path, data)

    write(home, {".claude.json": '{"starts": 1}'})
    monkeypatch.setattr(records, "copy", copy)
    tieline(home, "install", "claude")
    tieline(home, "uninstall")
    assert files(home) == {".claude.json": '{"starts": 2}'}
