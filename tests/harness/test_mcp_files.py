"""What the MCP tools, which harnesses run unasked, may send and where they save."""

import subprocess
from pathlib import Path

import pytest

from tests.harness.clients import Bridge
from tests.support.machines import until
from tests.support.needs import need


@pytest.fixture
def desk(lab):
    """Its working folder is a repository."""
    desk = lab.machine(listen=True)
    files = {
        ".gitignore": "*.log\n*.env\n",
        ".github/ci.yml": "on: push",
        "deploy.pem": "Key",
        "plan.md": "Plan",
    }
    for name, words in (files | {"prod.env": "A=1", "build.log": "Log", ".notes": "Mine"}).items():
        (desk.cwd / name).parent.mkdir(exist_ok=True)
        (desk.cwd / name).write_text(words)
    git(desk, "init", "-q")
    git(desk, "add", *files)
    return desk


def git(machine, *words):
    return subprocess.check_output([need("git"), *words], cwd=machine.cwd, env=machine.env, text=True)


def test_secrets_and_outside_files_go_to_nobody_and_ignored_ones_to_no_guest(lab, desk):
    agent, lead = Bridge(desk, TIELINE_SEAT="agent"), desk.seat("web#lead")
    (desk.root / "outside").write_text("Secret")
    (desk.cwd / "link").symlink_to(desk.root / "outside")
    (desk.cwd / "harmless.txt").symlink_to("prod.env")
    for cause, names in {
        "outside your working folder": ["../outside", str(desk.root / "outside"), "link", "a\0b"],
        "holds secrets": ["prod.env", "deploy.pem", "harmless.txt", ".git/config"],
        "hidden": [".notes"],
    }.items():
        for name in names:
            assert cause in agent.refuses("send", type="FACT", text="See", attach=["plan.md", name])
    agent.use("send", type="FACT", text="See", attach=[".github/ci.yml", "build.log"])
    assert [file["name"] for file in lead.inbox()[0]["attachments"]] == ["ci.yml", "build.log"]

    lab.machine("ext").call(
        "Join", code=desk.call("Invite", host="ext", role="guest", rooms=["main"])["code"]
    )
    until(lambda: desk.call("Peers")["peers"])
    assert "guest" in agent.refuses("send", type="FACT", text="Again", to="web", attach=["build.log"])
    agent.use("send", type="FACT", text="Again", to="web#lead", direct=True, attach=["build.log"])
    agent.use("send", type="FACT", text="For all", attach=["plan.md"])
    assert len(lead.inbox()) == 2


def test_no_tool_picks_up_what_is_saved(desk):
    agent, names = Bridge(desk, TIELINE_SEAT="agent"), ["conftest.py", "CLAUDE.md", "chart.png"]
    for name in names:
        (desk.root / name).write_text(name)
    sent = desk.seat("web#lead").send("FACT", "See", attach=[str(desk.root / name) for name in names])
    before = git(desk, "status", "--porcelain", "--ignored")
    saved = list(map(Path, agent.use("entry", action="save", id=sent["id"]).splitlines()))
    assert [path.read_text() for path in saved] == names
    assert [path.name for path in saved] == ["conftest.py.txt", "CLAUDE.md.txt", "chart.png"]
    assert git(desk, "status", "--porcelain", "--ignored") == before
    desk.call("Prune", older_than=0.001)
    assert not any(path.exists() for path in saved)


def test_a_file_that_is_too_big_is_refused_before_any_is_stored(desk):
    for name, size in (("first", 64 << 20), ("last", (64 << 20) + 1)):
        with open(desk.cwd / name, "wb") as file:
            file.truncate(size)
    assert "last is past the limit" in desk.fails(
        "send", "fact", "Big", "--attach", "first", "--attach", "last"
    )
    assert sum(file.stat().st_size for file in Path(desk.home.path).glob("tieline.db*")) < 8 << 20
