"""What the released `install` wrote is known as tieline's own."""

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
