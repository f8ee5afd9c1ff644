import json
import tomllib

import pytest

from tests.harness.homes import TIELINE, files, tieline, write
from tieline.harness.adapters import ADAPTERS
from tieline.harness.install import jsonc

ALL = ("claude", "codex", "gemini", "opencode")
THEIRS = {
    ".claude.json": '{"numStartups": 7, "mcpServers": {"other": {"command": "café"}}}',
    ".claude/settings.json": """{
    "permissions": {"allow": ["Bash(ls *)"]},
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "say done"}]}
        ]
    }
}
""",
    ".codex/config.toml": '# Mine.\nmodel = "x"  # why\n\n'
    '[mcp_servers.other]\ncommand = "other"\n\n[tui]\nx = 1\n',
    ".gemini/settings.json": '{\n  // Mine.\n  "ui": {"theme": "http://x"} /* why */\n}\n',
    ".config/opencode/opencode.jsonc": '{\n\t"model": "x", // why\n}\n',
}


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "windows"])
def test_install_is_repeatable_and_uninstall_gives_back_every_byte(home, mark, newline):
    theirs = {name: mark + text.replace("\n", newline) for name, text in THEIRS.items()}
    write(home, theirs)
    tieline(home, "install")
    installed = files(home)
    for name, text in theirs.items():
        assert "tieline" in installed[name]
        assert installed[name].count("why") == text.count("why")
        assert "\n" not in installed[name].replace(newline, "")
    assert len(jsonc.loads(installed[".claude/settings.json"].lstrip(mark))["hooks"]["Stop"]) == 2
    assert list(tomllib.loads(installed[".codex/config.toml"].lstrip(mark))["mcp_servers"]) == [
        "other",
        "tieline",
    ]

    again = json.loads(tieline(home, "install", "--json"))
    assert {change["action"] for change in again["changes"]} == {"unchanged"}
    assert files(home) == installed

    tieline(home, "uninstall")
    assert files(home) == theirs


def test_uninstall_leaves_no_file_where_there_was_none(home):
    tieline(home, "install", *ALL)
    assert len(files(home)) == 10
    tieline(home, "uninstall")
    assert sorted(path.name for path in home.iterdir()) == [".tieline", "project"]


def test_a_dry_run_shows_the_change_and_writes_nothing(home):
    write(home, THEIRS)
    assert "+[mcp_servers.tieline]" in tieline(home, "install", "--dry-run")
    assert files(home) == THEIRS
    assert not (home / ".tieline").exists()


def test_only_the_harnesses_present_are_installed_and_the_users_steps_are_named(home):
    assert "tieline onboard" in tieline(home, "install", status=1)
    (home / ".codex").mkdir()
    assert "Trust tieline's hooks" in tieline(home, "install")
    assert set(files(home)) == {".codex/config.toml", ".codex/hooks.json", ".agents/skills/tieline/SKILL.md"}


def test_a_project_install_stays_in_the_project_and_names_no_path(home):
    tieline(home, "install", "Claude", "CODEX", "gemini", "opencode", "--project")
    installed = files(home)
    assert all(name.startswith("project/") and TIELINE not in text for name, text in installed.items())
    assert json.loads(installed["project/.mcp.json"])["mcpServers"]["tieline"]["command"] == "tieline"
    tieline(home, "uninstall", "--project")
    assert files(home) == {}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".gemini/settings.json", '{\n"a": 1\n"b": 2}', "line 3"),
        (".gemini/settings.json", "[]", "table of settings"),
        (".claude/settings.json", '{"hooks": {"Stop": "x"}}', '"Stop" should be a list'),
        (".codex/config.toml", "model = \n", "line 1"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_refused_and_no_other_is_touched(home, name, text, cause):
    write(home, THEIRS | {name: text})
    refusal = tieline(home, "install", status=1)
    assert name in refusal and cause in refusal and refusal.count("\n") == 1
    assert files(home) == THEIRS | {name: text}


def test_a_moved_program_is_replaced_and_a_users_handler_beside_ours_is_kept(home):
    ours = {"type": "command", "command": "'/old place/tieline' hook codex"}
    theirs = {"type": "command", "command": "say done"}
    write(home, {".codex/hooks.json": json.dumps({"hooks": {"Stop": [{"hooks": [ours, theirs]}]}})})
    tieline(home, "install")
    groups = json.loads(files(home)[".codex/hooks.json"])["hooks"]["Stop"]
    assert [one["command"] for group in groups for one in group["hooks"]] == [
        f"{TIELINE} hook codex",
        "say done",
        f"exec {TIELINE} hook codex --wait",
    ]
    tieline(home, "uninstall")
    assert json.loads(files(home)[".codex/hooks.json"]) == {"hooks": {"Stop": [{"hooks": [theirs]}]}}


def test_a_linked_file_stays_linked_and_keeps_its_mode(home):
    write(home, {"dotfiles/codex.toml": 'model = "x"\n'})
    (home / "dotfiles/codex.toml").chmod(0o640)
    (home / "elsewhere").mkdir()
    (home / "elsewhere/config.toml").symlink_to(home / "dotfiles/codex.toml")
    tieline(home, "install", CODEX_HOME=str(home / "elsewhere"))
    assert (home / "elsewhere/config.toml").is_symlink()
    assert "tieline" in (home / "dotfiles/codex.toml").read_text()
    assert (home / "dotfiles/codex.toml").stat().st_mode & 0o777 == 0o640


def test_a_shared_skill_stays_until_its_last_harness_goes(home):
    tieline(home, "install", "codex", "gemini")
    tieline(home, "uninstall", "codex")
    assert set(files(home)) == {
        ".gemini/settings.json",
        ".gemini/policies/tieline.toml",
        ".agents/skills/tieline/SKILL.md",
    }


def test_onboard_gives_the_commands_and_the_etiquette(home):
    page = tieline(home, "onboard")
    assert "tieline wait --once" in page and "grants no permission" in page and "description:" not in page


def test_a_headless_run_is_told_by_its_subcommand_and_not_by_any_word():
    runs = {
        "codex exec hi": True,
        "node /bin/codex -m x --oss review": True,
        "codex --profile review": False,
        "codex resume review": False,
        "codex -- exec": False,
        "opencode --print-logs run hi": True,
        "opencode --agent run": False,
    }
    for command, is_headless in runs.items():
        adapter = ADAPTERS["codex" if "codex" in command else "opencode"]
        assert adapter.is_headless(0, command.split(), {}) == is_headless, command
