"""From a box with only Python and a real sshd to one that is paired and on call, and back."""

import getpass
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests.oncall.boxes import Box
from tests.page.test_terminal import SYSTEMCTL
from tests.release.pages import ROOT, blocks
from tests.support import sshd
from tests.support.machines import Shell, until
from tests.support.needs import need
from tieline import version
from tieline.cli.box import packing, remote

PYTHON = Path(sys.base_prefix, "bin/python3")
# The scripted agent, which names tieline's tools as Claude Code does.
AS_CLAUDE = """#!{python}
from tieline.cli.demo.agent import Scripted

class Claude(Scripted):
    def _begin(self, kind, title, **fields):
        return super()._begin(kind, title, name=title.replace("tieline: ", "mcp__tieline__"), **fields)

Claude("{script}").serve()
"""


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def bare(net, lab):
    """The box reaches no package index. Its service manager and its agent are stand-ins."""
    near, far = net.host(), net.host()
    desk = lab.machine("desk", prefix=near.prefix, up=False)
    box = Box(lab.machine("box", prefix=far.prefix, up=False))
    root = box.machine.root
    (programs := root / "programs").mkdir()
    for name in ("sh", "env", "sed", "tr", "git"):
        (programs / name).symlink_to(need(name))
    (programs / "python3").symlink_to(PYTHON)
    program(programs / "systemctl", SYSTEMCTL)
    program(programs / "loginctl", "#!/bin/sh\n")
    program(programs / "claude-agent-acp", AS_CLAUDE.format(python=sys.executable, script=box.command[-1]))
    (root / ".claude").mkdir()
    (root / "src").mkdir()
    box.repo.path = box.repo.path.rename(root / "src/api")
    state = root / ".tieline"
    box.machine.env, box.machine.home = (
        {"HOME": str(root), "PATH": str(programs)},
        type(desk.home)(str(state)),
    )
    sshd.connect(lab, desk, box.machine, far)
    config = desk.root / "ssh_config"
    config.write_text(config.read_text().replace("Host devbox", "Host box"))
    desk.up("--host", "desk")
    return desk, box, f"{getpass.getuser()}@box"


def typed(machine, line, answer=""):
    """Runs a line at a terminal, and gives what it printed."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, answer.encode())
        command = [*machine.prefix, "sh", "-c", line]
        done = subprocess.run(command, env=machine.env, cwd=machine.cwd, stdin=terminal, capture_output=True)
    finally:
        os.close(keyboard)
        os.close(terminal)
    return done.returncode, (done.stdout + done.stderr).decode()


@pytest.mark.timeout(900)
def test_the_readmes_two_commands_take_a_bare_box_on_call_and_adopt_upgrades_it_and_purge_clears_it(bare):
    desk, box, login = bare
    root, url = box.machine.root, f"ssh://{login}"
    (block,) = [block for block in blocks(ROOT / "README.md", "sh") if "adopt ssh://" in block]
    # A login starts in the home folder that the passwd file names, which is not the box's.
    block = block.replace("me@box", login).replace("cd src", "cd ~/src")
    adopt, on_call = (line.removeprefix("desk$ ") for line in block.splitlines())
    before = {path.name for path in root.iterdir()}
    assert "--install" in desk.fails("adopt", url) and typed(desk, adopt, "n\n")[0] == 1
    assert not (root / ".local").exists()

    status, said = typed(desk, adopt, "\n")
    assert status == 0 and "Adopted box" in said and "starts at each boot" in said, said
    status, said = typed(desk, on_call)
    assert status == 0, said
    assert "tieline" in (root / ".claude/settings.json").read_text()
    box.will(port=[["answer", "8080"]])
    until(lambda: "api@box" in desk.seats(), "the project on call")
    assert "8080" in desk.run("ask", "api@box", "Which port?").stdout

    # Run again, it changes nothing. Once the box's build differs, it is replaced, and so is its node.
    node, copy = box.machine.pid, root / ".local/share/tieline"
    assert "paired already" in desk.run("adopt", url, "--install").stdout and box.machine.pid == node
    stamp = json.loads((copy / "stamp.json").read_text())
    (copy / "stamp.json").write_text(json.dumps(stamp | {"code": "that of an earlier build"}))
    (stale := copy / "code/tieline/gone_since.py").touch()
    assert "--install" in desk.run("adopt", url).stdout and stale.exists()
    assert f"Upgraded to tieline {version.__version__}" in desk.run("adopt", url, "--install").stdout
    assert not stale.exists() and box.machine.pid not in (0, node)
    assert "8080" in desk.run("ask", "api@box", "Which port now?").stdout

    status, said = typed(desk, f"ssh {login} '~/.local/bin/tieline uninstall --purge'")
    assert status == 0 and not box.machine.pid, said
    left = [
        path
        for path in root.rglob("*")
        if not path.is_dir() and path.relative_to(root).parts[0] not in before
    ]
    assert [path.name for path in left] == ["calls"] and not list((root / ".claude").iterdir())
    until(lambda: desk.call("Peers")["peers"][0]["standing"] == "left", "the box's leaving")


def test_a_box_of_another_kind_asks_pip_for_libraries_only_and_keeps_what_it_had_if_that_fails(tmp_path):
    (kept := tmp_path / ".local/share/tieline/code/kept").parent.mkdir(parents=True)
    kept.touch()
    order, archive = {"keep_libraries": False, "requirements": packing.requirements()}, io.BytesIO()
    packing.write(packing.code() | packing.pip(), archive)
    assert not any(line.startswith("tieline") for line in order["requirements"])
    done = subprocess.run(
        [PYTHON, "-I", remote.__file__],
        input=json.dumps(order).encode() + b"\n" + archive.getvalue(),
        env={"HOME": str(tmp_path), "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull},
        capture_output=True,
    )
    assert "pip could not get: ERROR: No matching distribution" in json.loads(done.stdout)["fault"]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [kept]


def test_a_purge_takes_every_profile_and_project_and_no_file_of_the_users(lab):
    desk = lab.machine()
    (acme := desk.root / "acme").mkdir()
    (mine := Path(desk.home.file("my notes"))).touch()
    inside = Shell(lab, desk.env, acme)
    desk.run("profile", "add", "acme", acme)
    inside.run("install", "claude", "--project")
    node = inside.spawn("up", "--foreground")
    node.stdout.readline()
    assert "person's alone" in desk.fails("uninstall", "--purge", env={"TIELINE_SEAT": "agent"})
    assert typed(desk, "tieline uninstall --purge", "\n")[0] == 1
    assert f"Would remove {desk.home.path}" in desk.run("uninstall", "--purge", "--dry-run").stdout
    assert desk.pid and list(acme.iterdir())

    assert "copy:" not in desk.run("uninstall", "--purge").stdout
    assert node.wait() == 0 and mine.exists() and not list(acme.iterdir())
    assert not [name for name in ("tieline.db", "profiles", "settings") if mine.with_name(name).exists()]
