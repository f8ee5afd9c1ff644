"""Both ends of pairing over SSH: asking a box for its offer, and passing a link's bytes to the box's node."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tieline import errors
from tieline_relay.errors import Refused
from tieline_relay.ssh_command import ssh_command

_SSH_FAILED, _NOT_FOUND = 255, 127
_PIECE = 1 << 18


def fetch_offer(url: str, program: str) -> tuple[str, str]:
    """The code, and a name for a box that has none: the one that it is dialled by, unless that is a number.

    At a terminal this first login may prompt, which is how a new host key gets accepted.
    """
    try:
        ssh = ssh_command(url, program, "offer --tunnel --json", prompts=sys.stdin.isatty())
        done = subprocess.run(ssh, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except Refused as error:
        raise errors.Invalid(str(error)) from None
    except FileNotFoundError:
        raise errors.Unavailable(
            "There is no ssh on this machine's PATH. Install OpenSSH's client."
        ) from None
    *noise, answer = done.stdout.splitlines() or [""]
    if not done.returncode and (offer := _offer_in(answer)) and not noise:
        return offer["code"], "" if offer["host"] else _dialled_name(url)
    if not done.returncode and answer:
        raise errors.Unavailable(
            f"The shell on {url} prints text at login, which would spoil a link. Silence it."
        )
    said = done.stderr.strip().rpartition("\n")[2].removeprefix("tieline: ")[:300]
    if done.returncode == _NOT_FOUND:
        raise errors.Unavailable(
            f"tieline is not found on {url}. Install it there, or give --remote-command."
        )
    if done.returncode == _SSH_FAILED:
        raise errors.Unavailable(f"Cannot log in to {url}: {said.rstrip('.')}. Check that plain ssh gets in.")
    if not said:
        raise errors.Unavailable(f"{url} made no offer, and said nothing. Check --remote-command.")
    raise errors.Unavailable(f"{url} made no offer, and may be paired already. On that box: {said}")


def _offer_in(line: str) -> dict[str, str] | None:
    try:
        offer = json.loads(line)
        return {"code": offer["code"], "host": offer["host"]}
    except (ValueError, TypeError, KeyError):
        return None


def _dialled_name(url: str) -> str:
    name = (urlsplit(url.strip()).hostname or "").partition(".")[0]
    return name if name[:1].isalpha() and ":" not in name else ""


def splice(path: str) -> None:
    """Joins stdin and stdout to the socket until either side ends."""
    with socket.socket(socket.AF_UNIX) as node, suppress(ConnectionError):
        node.connect(path)
        threading.Thread(target=_feed, args=[node], daemon=True).start()
        while data := node.recv(_PIECE):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def _feed(node: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, _PIECE):
            node.sendall(data)
    with suppress(OSError):
        node.shutdown(socket.SHUT_RDWR)
