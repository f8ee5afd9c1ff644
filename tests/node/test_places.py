"""Where a command runs: in a sandbox, in an agent's tmux, or in a home folder that machines share."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.machines import until
from tests.support.needs import lacking, need
from tieline import home

# Runs a command under a seccomp filter that refuses connect() with EPERM, as Codex's sandbox does on Linux.
SANDBOX = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(program))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


@pytest.mark.parametrize("up", [True, False])
def test_in_a_sandbox_a_command_points_to_the_mcp_tools_and_starts_no_node(lab, up):
    connect = {"x86_64": "42", "aarch64": "203"}.get(platform.machine())
    if sys.platform != "linux" or not connect:
        lacking("seccomp is Linux's")
    desk = lab.machine(up=up)
    desk.prefix = [sys.executable, "-c", SANDBOX, connect]
    assert "MCP tools" in desk.fails("inbox", timeout=25)
    assert os.path.exists(desk.home.path) == up


def test_machines_that_share_a_home_each_have_their_own_node(lab):
    if subprocess.run(["unshare", "--uts", "--mount", "true"]).returncode:
        lacking("this user cannot make namespaces")
    first, second = lab.machine(up=False), lab.machine(up=False)
    del first.env["TIELINE_HOME"]
    second.env = first.env
    (first.root / "etc").mkdir()
    (first.root / "etc/machine-id").write_text("0123456789abcdef\n")
    script = 'mount --bind "$HOME/etc" /etc && python -c "import socket; socket.sethostname(\'n2\')" && "$@"'
    second.prefix = ["unshare", "--uts", "--mount", "sh", "-c", script, "sh"]
    first.home, second.home = (home.Home(f"{first.root}/{name}") for name in (".tieline", ".tieline-on-n2"))
    first.run("send", "fact", "Mine.")
    first.run("down")
    assert second.json("up")["home"] == second.home.path and second.json("history")["entries"] == []
    assert first.json("up")["home"] == first.home.path and len(first.json("history")["entries"]) == 1


@pytest.mark.parametrize(("disk", "folder"), [("ext4", ".tieline"), ("nfs4", ".tieline-on-new")])
def test_a_renamed_machine_keeps_its_state_unless_the_disk_is_shared(disk, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".tieline").mkdir()
    (tmp_path / ".tieline/machine").write_text(home.this_machine())
    disks = [
        SimpleNamespace(mountpoint=at, fstype=kind) for at, kind in (("/", "nfs"), (str(tmp_path), disk))
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: disks)
    monkeypatch.setattr("os.uname", lambda: SimpleNamespace(nodename="new"))
    assert Path(home.usual_folder()) == tmp_path / folder


def test_a_pane_of_an_agents_tmux_server_is_a_plain_shell_with_no_operators_rights(lab):
    desk = lab.machine()
    harness = lab.start(["sleep", "600"])
    variables = {"CLAUDE_CODE_SESSION_ID": "s-1", "CLAUDE_PID": str(harness.pid)}
    agent = desk.seat("api", **variables)
    desk.seat("web#lead").send("FACT", "For the agent.", to=[agent.name], direct=True)
    tmux = [need("tmux"), "-S", str(desk.root / "tmux"), "-f", os.devnull]
    lab.start([*tmux, "-D"], env=agent.env | {"SHELL": "/bin/sh"}, stdin=subprocess.DEVNULL)
    until((desk.root / "tmux").exists)

    def in_a_pane(command):
        script = f'{command} > "$HOME/draft" 2>&1; mv "$HOME/draft" "$HOME/shown"'
        subprocess.run([*tmux, "new-session", "-d", script], env=desk.env, cwd=desk.cwd, check=True)
        until((shown := desk.root / "shown").exists)
        return shown.rename(desk.root / "seen").read_text()

    assert "For the agent" not in in_a_pane("tieline inbox")
    assert agent.call("Whoami")["unread"] == 1
    harness.kill()
    harness.wait()
    assert "api#shell" in in_a_pane("tieline whoami")
