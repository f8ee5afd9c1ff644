"""What the released `install` wrote is known as tieline's own."""

import tomllib

from tests.release.old import upgrade

ALL = ("claude", "codex", "gemini", "opencode")


def test_an_old_install_is_no_fault_is_brought_up_to_date_and_goes_whole(lab, old):
    def levels():
        findings = desk.json("doctor", code=None)["findings"]
        return {each["check"]: each["level"] for each in findings if each["check"] in ALL}

    desk = old.machine(lab, "desk")
    (desk.root / ".claude.json").write_text(theirs := '{"apiKey": "secret"}')
    desk.run("install", *ALL)
    upgrade(desk)
    # Codex's fault is that nobody has trusted its hooks.
    assert levels() == dict.fromkeys(ALL, "warning") | {"codex": "fault"}
    assert "kept" not in {change["action"] for change in desk.json("install", *ALL)["changes"]}
    assert levels() == dict.fromkeys(ALL, "ok") | {"codex": "fault"}
    desk.run("uninstall")
    left = [path for path in desk.root.rglob("*") if path.is_file() and "state" not in path.parts]
    assert [(path.name, path.read_text()) for path in left] == [(".claude.json", theirs)]


def test_the_codex_settings_that_the_old_install_broke_are_mended(lab, old):
    desk = old.machine(lab, "desk")
    (config := desk.root / ".codex/config.toml").parent.mkdir()
    config.write_text(
        '[mcp_servers.a]\ncommand = "a"\n\n[features]\nx = true\n\n[mcp_servers.b]\ncommand = "b"\n'
    )
    desk.run("install", "codex")
    assert tomllib.loads(config.read_text())["mcp_servers"]["tieline"] == {}
    upgrade(desk)
    desk.run("install", "codex")
    assert tomllib.loads(config.read_text())["mcp_servers"]["tieline"]["args"] == ["mcp", "codex"]
    desk.run("uninstall")
    assert tomllib.loads(config.read_text())["mcp_servers"] == {"a": {"command": "a"}, "b": {"command": "b"}}
