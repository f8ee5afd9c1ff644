"""doctor, service and completion."""

import os
import plistlib
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import apsw
import psutil
import pytest

from tests.support.machines import PATH, free_port, until
from tests.support.needs import need
from tieline.cli.commands import doctor, service
from tieline.errors import Unavailable
from tieline.home import Home
from tieline.services.mesh import report
from tieline.services.upkeep.doctor import disk
from tieline_proto import node_pb2

# Stands in for a user's service manager: it runs the unit's own command in the unit's own environment.
SYSTEMCTL = """#!/bin/sh
echo "$*" >> "$HOME/calls"
[ "$2" = restart ] || exit 0
unit="$HOME/.config/systemd/user/$3"
variables=$(sed -n 's/^Environment=//p' "$unit" | tr '\\n' ' ')
exec > /dev/null 2>&1
eval "env -i HOME=$HOME $variables $(sed -n 's/^ExecStart=//p' "$unit")" &
"""


def findings(machine, code=0):
    told = machine.json("doctor", code=code)
    assert told["ok"] == (code == 0)
    assert all(each["fix"] for each in told["findings"] if each["level"] != "ok")
    return {each["check"]: each for each in told["findings"]}


def test_doctor_warns_of_hooks_deaf_seats_peers_tokens_and_the_recovery_key(lab):
    desk, box = lab.machine(listen=True), lab.machine("box")
    assert {each["level"] for each in findings(desk).values()} == {"ok"}
    box.call("Join", code=desk.call("Invite", host="box", token_expires=86_400)["code"])
    (desk.root / ".claude").mkdir()
    deaf = desk.seat("web#lead", TIELINE_SESSION_ID="one")
    found = findings(desk)
    assert "tieline install claude" in found["claude"]["fix"]
    assert found["seats"]["text"] == "Nothing can wake web#lead."
    assert "expires in 23 h" in found["token box"]["text"]
    assert found["recovery key"]["level"] == "warning"
    assert "its clock is" in found["peer box"]["text"]

    desk.run("install", "claude")
    deaf.spawn("wait")
    box.down()
    until(lambda: deaf.seats()["web#lead"]["wakeable"] and not desk.call("Peers")["peers"][0]["in_contact"])
    found = findings(desk)
    assert [found[check]["level"] for check in ("claude", "seats", "peer box")] == ["ok", "ok", "warning"]
    (desk.root / ".claude/settings.json").write_text("{}")
    assert findings(desk, 1)["claude"]["level"] == "fault"


def test_doctor_names_a_fault_whether_or_not_the_node_can_start(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        desk = lab.machine(http_port=taken.getsockname()[1])
    assert "Cannot listen on loopback port" in findings(desk, 1)["page"]["text"]
    assert "Cannot listen" in desk.fails("open")
    del desk.env["TIELINE_HTTP_PORT"]

    (config := Path(desk.home.config)).write_text("loop_limt = 3\n")
    assert findings(desk, 1)["settings"]["fix"] == "Did you mean loop_limit?"
    desk.down()
    assert "unknown setting 'loop_limt'" in findings(desk, 1)["node"]["text"]
    config.unlink()

    with closing(apsw.Connection(desk.home.database)) as database:
        page = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'chunks'").get
        size = database.pragma("page_size")
    with open(desk.home.database, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert "It is damaged" in findings(desk, 1)["store"]["text"]
    done = desk.run("doctor", code=1)
    assert "FAULT" in done.stdout and "Fix: Run `tieline down`" in done.stdout and "store" in done.stderr

    os.kill(desk.pid, signal.SIGSTOP)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Unavailable, match=f"kill -9 {desk.pid}"):
        patch.setattr(doctor, "_PATIENCE", 0.2)
        doctor._knock(desk.home)


@pytest.mark.parametrize(("free", "level"), [(1 << 20, "fault"), (100 << 20, "warning"), (1 << 30, "ok")])
def test_doctor_grades_free_space(free, level, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))
    assert disk(Home(str(tmp_path))).level == level


def test_the_service_starts_the_node_with_no_agent_and_uninstalls(lab):
    desk = lab.machine(up=False)
    (programs := desk.root / "bin").mkdir()
    desk.env["PATH"] = str(programs)
    unit = Path(desk.json("service", "install", "--dry-run")["path"])
    assert unit.parent == desk.root / ".config/systemd/user" and not unit.exists()
    assert "not enabled: systemctl cannot be run" in desk.run("service", "install").stdout and unit.exists()

    for name, script in (("systemctl", SYSTEMCTL), ("loginctl", "#!/bin/sh\nexit 1\n")):
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    desk.env["PATH"] = f"{programs}:{PATH}"
    assert not desk.pid
    assert "sudo loginctl enable-linger" in desk.run("service", "install").stdout
    assert desk.call("Stats")["entries"] == 0
    assert f"--user enable {unit.name}" in (desk.root / "calls").read_text()

    assert "Removed" in desk.run("service", "uninstall").stdout and not unit.exists()
    assert (desk.root / "calls").read_text().splitlines()[-2] == f"--user disable --now {unit.name}"
    assert "There is no" in desk.run("service", "uninstall").stdout


def test_the_service_takes_over_a_running_node_with_its_proxy_and_outlasts_a_refusal(lab):
    desk = lab.machine(up=False)
    proxy = f"http://me:hunter2@127.0.0.1:{free_port()}"
    unsupervised = desk.json("up", env={"https_proxy": proxy})["pid"]
    (programs := desk.root / "bin").mkdir()
    once = '[ "$2" = enable ] && mkdir "$HOME/refused" && exit 5\n'
    (programs / "systemctl").write_text(SYSTEMCTL.replace("echo", f"{once}echo", 1))
    (programs / "loginctl").write_text("#!/bin/sh\n")
    for program in programs.iterdir():
        program.chmod(0o755)
    told = desk.json("service", "install", env={"PATH": f"{programs}:{PATH}"})
    assert (
        told["started"] and "hunter2" not in told["text"] and os.stat(told["path"]).st_mode & 0o777 == 0o600
    )
    node = psutil.Process(desk.pid)
    assert node.pid != unsupervised and "--take-over" in node.cmdline()
    assert node.environ()["https_proxy"] == proxy


def test_units_carry_an_awkward_state_folder(tmp_path):
    home = Home(str(tmp_path / 'a "b" 100% <c>'))
    assert f'Environment="TIELINE_HOME={tmp_path}/a \\"b\\" 100%% <c>"\n' in service.systemd(home).text
    agent = plistlib.loads(service.launchd(home).text.encode())
    assert agent["EnvironmentVariables"]["TIELINE_HOME"] == home.path
    assert agent["ProgramArguments"][-3:] == ["up", "--foreground", "--take-over"] and agent["RunAtLoad"]
    assert agent["ProcessType"] == "Interactive"


def test_completion_offers_commands_flags_and_types(lab):
    machine = lab.machine(up=False)
    script = machine.run("completion", env={"SHELL": "/bin/bash"}).stdout

    def offered(*words):
        line = f"COMP_WORDS=(tieline {' '.join(words)}); COMP_CWORD={len(words)}"
        ask = f'{script}\n{line}; _shtab_tieline; echo "${{COMPREPLY[@]}}"'
        return subprocess.run(
            ["bash"], input=ask, env=machine.env, capture_output=True, text=True
        ).stdout.split()

    assert offered("doc") == ["doctor"]
    assert offered("send", "--que") == ["--queue-if-limited"]
    assert offered("send", "QU") == ["QUESTION"]
    zsh = machine.run("completion", "zsh").stdout
    subprocess.run([need("zsh"), "-fn"], input=zsh, text=True, env=machine.env, check=True)
    assert "name a shell" in machine.fails("completion", code=2)
    assert not machine.pid


def test_on_macos_doctor_names_local_network_privacy_when_dialling_fails(monkeypatch):
    failing = node_pb2.Peer(fault="Dialling it fails: no route to host")
    monkeypatch.setattr(report, "sys", SimpleNamespace(platform="darwin"))
    assert "Local Network" in report._to_reach(failing) and "macOS" not in report._to_reach(node_pb2.Peer())
