"""Has systemd or launchd start the node, so that a box syncs after a reboot with no agent running."""

import hashlib
import os
import plistlib
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tieline import disk, launch
from tieline.cli import frame
from tieline.cli.frame import Arguments, arg, command, flag
from tieline.errors import Unavailable
from tieline.home import Home, usual_folder

GROUP = "Upkeep"

_PATIENCE = 30  # Seconds for the service manager to answer, and for its node to listen.
_RUN = [sys.executable, "-P", "-m", "tieline", "up", "--foreground", "--take-over"]
# What a node needs of its environment to reach its peers.
_NETWORK = ("https_proxy", "no_proxy", "ssl_cert_file", "grpc_default_ssl_roots_file_path")


@dataclass(frozen=True)
class Unit:
    """A node that `tieline down` or an upgrade stops exits 0, so the manager leaves it stopped."""

    path: Path
    text: str
    probe: list[str]  # Succeeds if the manager runs for this user.
    start: list[list[str]]
    stop: list[str]
    linger: list[str]  # Lets it run while the user is logged out.


@command(
    arg("action", type=str.lower, choices=("install", "uninstall")),
    flag("--dry-run", "show the file, and change nothing"),
)
def service(args: Arguments) -> None:
    """Start the node at boot or login.

    It writes a systemd user unit, or on macOS a launchd agent, for this state folder.
    """
    home = Home()
    unit = unit_for(home)
    shown = re.sub(r":[^\s/]*@", ":***@", unit.text)  # Without a proxy's password.
    started, installing = False, args.action == "install"
    if args.dry_run:
        words = f"Would write {unit.path}:\n\n{shown}" if installing else f"Would remove {unit.path}."
    elif installing:
        started, words = _install(home, unit)
    else:
        words = remove(unit)
    frame.show(args, {"path": str(unit.path), "text": shown, "started": started}, words)


def unit_for(home: Home) -> Unit:
    return launchd(home) if sys.platform == "darwin" else systemd(home)


def systemd(home: Home) -> Unit:
    name = f"tieline{_suffix(home)}.service"
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    text = "\n".join(
        [
            "[Unit]\nDescription=tieline node\n\n[Service]",
            f"ExecStart={' '.join(map(_quoted, _RUN))}",
            *(f"Environment={_quoted(f'{key}={value}')}" for key, value in _environment(home).items()),
            "KillMode=process",  # Agents on call outlive a restart of the node.
            "Restart=on-failure\nRestartSec=5\n\n[Install]\nWantedBy=default.target\n",
        ]
    )
    control = ["systemctl", "--user"]
    return Unit(
        folder / "systemd/user" / name,
        text,
        probe=[*control, "daemon-reload"],
        start=[[*control, "enable", name], [*control, "restart", name]],
        stop=[*control, "disable", "--now", name],
        linger=["loginctl", "--no-ask-password", "enable-linger"],
    )


def launchd(home: Home) -> Unit:
    label, domain = f"tieline.node{_suffix(home)}", f"gui/{os.getuid()}"
    path = Path.home() / "Library/LaunchAgents" / f"{label}.plist"
    agent = {
        "Label": label,
        "ProgramArguments": _RUN,
        "EnvironmentVariables": _environment(home),
        "RunAtLoad": True,
        "AbandonProcessGroup": True,
        "ProcessType": "Interactive",  # Any other kind has its processor and disk time rationed.
        "KeepAlive": {"SuccessfulExit": False},
        "StandardErrorPath": home.log,
    }
    return Unit(
        path,
        plistlib.dumps(agent).decode(),
        probe=["launchctl", "print", domain],
        start=[["launchctl", "bootstrap", domain, str(path)]],
        stop=["launchctl", "bootout", f"{domain}/{label}"],
        linger=[],
    )


def _install(home: Home, unit: Unit) -> tuple[bool, str]:
    home.make()
    unit.path.parent.mkdir(parents=True, exist_ok=True)
    disk.replace(unit.path, unit.text.encode(), private=True)
    if fault := _failure(unit.probe):
        steps = " && ".join(" ".join(step) for step in [*unit.start, *filter(None, [unit.linger])])
        return False, f"Wrote {unit.path}, but it is not enabled: {fault}\nFrom a login session, run: {steps}"
    _failure(unit.stop)
    unsupervised = launch.running(home)
    for step in unit.start:
        if fault := _insist(step):
            raise Unavailable(f"Wrote {unit.path}, but {fault} Mend that and run this again.")
    _await_node(home, unsupervised)
    words = f"Wrote {unit.path}. The node runs as process {launch.running(home)}, and starts at each "
    if not unit.linger:
        return True, words + "login."
    if _failure(unit.linger):
        return True, words + "login. To start it at boot, run: sudo loginctl enable-linger $USER"
    return True, words + "boot."


def remove(unit: Unit) -> str:
    if not unit.path.exists():
        return f"There is no {unit.path}."
    _failure(unit.stop)  # It fails for a unit that was never enabled.
    unit.path.unlink()
    _failure(unit.probe)
    return f"Removed {unit.path}. Any command still starts the node."


def _await_node(home: Home, replaced: int) -> None:
    deadline = time.monotonic() + _PATIENCE
    while launch.running(home) in (0, replaced) or not launch.listens(home):
        if time.monotonic() > deadline:
            raise Unavailable("The service is enabled, but its node did not start. Run `tieline doctor`.")
        time.sleep(0.05)


def _insist(step: list[str]) -> str:
    """launchd refuses a job for as long as it is still taking down the one before."""
    for pause in (0.5, 1, 2, 4):
        if not _failure(step):
            return ""
        time.sleep(pause)
    return _failure(step)


def _failure(step: list[str]) -> str:
    """Runs the step, and says in a sentence why it failed, if it did."""
    try:
        done = subprocess.run(
            step, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{step[0]} cannot be run ({getattr(error, 'strerror', 'it does not answer')})."
    return f"`{' '.join(step)}` failed ({' '.join(done.stderr.split())})." if done.returncode else ""


def _environment(home: Home) -> dict[str, str]:
    """PATH lets the node find ssh and a triage command. A proxy may be known to the running node alone."""
    known = dict(os.environ)
    with suppress(psutil.Error):
        if pid := launch.running(home):
            known = psutil.Process(pid).environ() | known
    network = {name: value for name, value in known.items() if name.lower() in _NETWORK}
    # Machines that share a home folder share its units too, and each must find its own state.
    place = {"TIELINE_HOME": home.path} if _suffix(home) else {}
    return {**place, "PATH": os.environ.get("PATH", os.defpath), **network}


def _suffix(home: Home) -> str:
    is_usual = home.path == Home(usual_folder()).path
    return "" if is_usual else f"-{hashlib.sha256(os.fsencode(home.path)).hexdigest()[:8]}"


def _quoted(word: str) -> str:
    return '"{}"'.format(word.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n"})))
