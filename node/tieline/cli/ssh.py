"""Both ends of pairing over SSH: asking a box for its offer, and passing a link's bytes to the box's node."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO
from urllib.parse import urlsplit

from tieline import errors
from tieline.cli.frame import Json
from tieline_relay.errors import Refused
from tieline_relay.ssh_command import ssh_command

_SSH_FAILED, NOT_FOUND = 255, 127
_PIECE = 1 << 18

Done = subprocess.CompletedProcess[str]


class NoOffer(errors.Unavailable):
    """The box runs tieline, and that refused."""


def run(url: str, program: str, arguments: str, given: IO[bytes] | None = None) -> Done:
    """At a terminal the login may prompt, which is how a new host key gets accepted."""
    try:
        ssh = ssh_command(url, program, arguments, prompts=sys.stdin.isatty())
        done = subprocess.run(ssh, stdin=given or subprocess.DEVNULL, capture_output=True, errors="replace")
    except Refused as error:
        raise errors.Invalid(str(error)) from None
    except FileNotFoundError:
        raise errors.Unavailable(
            "There is no ssh on this machine's PATH. Install OpenSSH's client."
        ) from None
    if done.returncode == _SSH_FAILED:
        raise errors.Unavailable(
            f"Cannot log in to {url}: {last_words(done).rstrip('.')}. Check that plain ssh gets in."
        )
    return done


def last_words(done: Done) -> str:
    return done.stderr.strip().rpartition("\n")[2].removeprefix("tieline: ")[:300]


def answer_of(url: str, done: Done) -> Json:
    """The JSON that a command printed. Empty if it failed, or printed nothing."""
    if done.returncode or not done.stdout.strip():
        return {}
    try:
        return dict(json.loads(done.stdout))
    except (ValueError, TypeError):
        raise errors.Unavailable(
            f"The shell on {url} prints text at login, which would spoil a link. Silence it."
        ) from None


def fetch_offer(url: str, program: str) -> tuple[str, str]:
    """The code, and a name for a box that has none: the one it is dialled by, unless that is a number."""
    done = run(url, program, "offer --tunnel --json")
    if code := (offer := answer_of(url, done)).get("code"):
        return code, "" if offer.get("host") else _dialled_name(url)
    if done.returncode == NOT_FOUND:
        step = "Install it there" if program else "Install Python 3.11 or later there and run this again"
        raise errors.Unavailable(f"tieline is not found on {url}. {step}, or give --remote-command.")
    if not (said := last_words(done)):
        raise errors.Unavailable(f"{url} made no offer, and said nothing. Check --remote-command.")
    raise NoOffer(f"{url} made no offer, and may be paired already. On that box: {said}")


def fingerprint_at(url: str, program: str) -> str:
    """Empty if the box is in no mesh."""
    listing = answer_of(url, run(url, program, "peers --json"))
    return str(listing.get("this_machine", {}).get("fingerprint", ""))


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
