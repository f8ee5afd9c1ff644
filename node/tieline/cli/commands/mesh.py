"""Pairing machines, looking at the mesh, and taking machines out of it."""

import os
import sys

from tieline import errors, local
from tieline.cli import frame
from tieline.cli.frame import Arguments, Json, arg, command, duration, flag, one_of
from tieline.columns import aligned
from tieline.durations import spoken
from tieline.rules.text import safe

GROUP = "Machines"

_KEY_FILE_BYTES = 4096
_ROOMS = arg(
    "--room", metavar="ROOM", nargs="+", action="extend", default=[], help="the rooms that a guest shares"
)
_TERMS = (
    one_of(
        flag("--admin", "it may invite and revoke, and gets a copy of direct entries"),
        flag("--guest", "it shares only the rooms named with --room"),
    ),
    _ROOMS,
    arg("--token-expires", metavar="D", type=duration, default=0, help="it is a member only this long"),
)
_VALID = arg("--valid", metavar="D", type=duration, default=0, help="how long the code lasts (default 15m)")


@command(
    arg("host", metavar="HOST", help="the new machine's name"),
    *_TERMS,
    _VALID,
    flag("--reusable", "any number of machines may join with it, each with a suffix to its name"),
    frame.several(
        "--job", metavar="PROJECT", help="make a secret for CI jobs that write to this, good for 90d"
    ),
)
def invite(args: Arguments) -> None:
    """Make a code with which another machine joins.

    Whoever has the code can join, so pass it on as you would a password. With --job nothing joins: a CI job
    that has the secret in TIELINE_JOB can send to that project, and ask it.
    """
    request = {"host": args.host, "valid": args.valid, "reusable": args.reusable, **_terms(args)}
    result = frame.call(args, "Invite", request | {"jobs": args.job}).result
    if args.job:
        return _show_secret(args, result)
    return _show_code(args, result, "the new machine", "join")


@command(
    arg("action", nargs="?", type=str.lower, default="list", choices=("list", "cancel")),
    arg("invite", metavar="INVITE", nargs="*", help="its id, its host, or the code itself"),
)
def invites(args: Arguments) -> None:
    """List the invites that are still good, or cancel one.

    Only the machine that made an invite knows it. Those that have joined with it stay.
    """
    if (args.action == "cancel") != bool(args.invite):
        args.usage_error("to cancel an invite, write: tieline invites cancel INVITE")
    if args.invite:
        result = frame.call(args, "CancelInvite", {"invite": frame.text(" ".join(args.invite))}).result
        return _tell(args, result)
    result = frame.call(args, "Invites").result
    rows = [["ID", "HOST", "ROLE", "GOOD UNTIL", "USE"], *map(_invite_row, result["invites"])]
    return _tell(
        args, result, *(aligned(rows) if result["invites"] else ["No invite of this machine is open."])
    )


@command(
    arg("code", metavar="CODE", nargs="+", help="what `tieline invite` printed, or - for stdin"),
    arg(
        "--timeout",
        metavar="D",
        type=frame.timeout,
        default=0,
        help="keep trying this long, for an inviter that is away",
    ),
)
def join(args: Arguments) -> None:
    """Join a mesh with an invite's code.

    If the inviter is away and a relay holds the request, the node finishes by itself later.
    """
    request = {"code": frame.text(" ".join(args.code)), "timeout": args.timeout}
    result = frame.call(args, "Join", request, waits=True).result
    if result["pending"]:
        return _tell(args, result, f"Not joined yet. This machine's fingerprint is {result['fingerprint']}.")
    others = ", ".join(peer["host"] for peer in result["peers"])
    return _tell(args, result, f"Joined as {_named(result)}, in a mesh with {others}.")


@command(_VALID, flag("--tunnel", "the admin comes through SSH, so this machine need not listen"))
def offer(args: Arguments) -> None:
    """Make a code with which an admin adopts this machine.

    Whoever has the code can take this machine into their mesh, so pass it on as you would a password.
    """
    result = frame.call(args, "Offer", {"valid": args.valid, "tunnel": args.tunnel}).result
    _show_code(args, result, "an admin's machine", "adopt")


@command(
    arg("code", metavar="CODE", nargs="+", help="what `tieline offer` or `relay` printed, or ssh://USER@BOX"),
    arg(
        "--host",
        metavar="NAME",
        default="",
        help="its name in the mesh; with a code, only a relay needs none",
    ),
    *_TERMS,
    one_of(
        flag("--install", "put this very version on the box, or upgrade it to that, without asking"),
        arg("--remote-command", metavar="COMMAND", default="", help="how the box's shell runs tieline"),
    ),
)
def adopt(args: Arguments) -> None:
    """Admit a machine or relay by its code, or over SSH.

    Over SSH your own ssh and its config are used, and the node keeps the tunnel up afterwards. It offers to
    put this very version on a box that lacks it, and run again, it upgrades the box.
    """
    code = frame.text(" ".join(args.code))
    request = {"code": code, "host": args.host, **_terms(args)}
    if code.strip().lower().startswith("ssh:"):
        return _adopt_over_ssh(args, code.strip(), request)
    if "@" in code and len(code) < 100:
        args.usage_error(f"for SSH, write ssh://{code.strip()}")
    if args.remote_command or args.install:
        args.usage_error("--install and --remote-command go only with ssh://USER@BOX")
    result = frame.call(args, "Adopt", request).result
    return _tell(args, result, f"Adopted {_named(result)}.")


def _adopt_over_ssh(args: Arguments, url: str, request: Json) -> None:
    from tieline.cli import ssh
    from tieline.cli.box.setup import bring_up_to_date

    peers = frame.call(args, "Peers").result["peers"]
    notices = [] if args.remote_command else bring_up_to_date(url, agreed=args.install)
    try:
        offered, dialled = ssh.fetch_offer(url, args.remote_command)
    except ssh.NoOffer:
        known = ssh.fingerprint_at(url, args.remote_command)
        if not (
            box := next((p for p in peers if (p["fingerprint"], p["standing"]) == (known, "member")), None)
        ):
            raise
        if args.host not in ("", box["host"]) or request["role"] not in ("", box["role"]):
            notices.append("It keeps its name and its role. `tieline rename` and `tieline role` change them.")
        result = {key: box[key] for key in ("host", "role", "fingerprint")}
        result |= {"pending": False, "peers": peers, "notices": notices}
        return _tell(args, result, f"{_named(box)} is paired already.")
    request |= {"code": offered, "host": args.host or dialled, "ssh": url}
    request |= {"remote_command": args.remote_command, "ssh_agent": os.environ.get("SSH_AUTH_SOCK", "")}
    result = frame.call(args, "Adopt", request).result
    result["notices"] = notices + result["notices"]
    return _tell(args, result, f"Adopted {_named(result)}.")


@command(
    flag("--all", "also list machines that left, expired or were revoked"),
    flag("--confirm", "after a restore: these machines are right, so send to them again"),
)
def peers(args: Arguments) -> None:
    """List the machines of the mesh.

    The backlog is how many events a machine has yet to confirm.
    """
    _list(
        args,
        frame.call(args, "ConfirmPeers" if args.confirm else "Peers").result,
        everyone=args.all,
    )


@command(
    arg("--timeout", metavar="D", type=frame.timeout, default=0, help="wait this long, for a first link too")
)
def sync(args: Arguments) -> None:
    """Dial now, and wait until nothing is left to move.

    It fails if no machine can be reached. The node syncs without it, whenever it can.
    """
    _list(args, frame.call(args, "Sync", {"timeout": args.timeout}, waits=True).result)


@command(
    arg("host", metavar="HOST", help="its name or fingerprint"),
    arg("--recovery-key", metavar="FILE", help="the file that holds the recovery key, or - for stdin"),
    frame.several("--keep", metavar="FINGERPRINT", help="keep a machine that it admitted"),
)
def revoke(args: Arguments) -> None:
    """Cut a machine off.

    Every machine that it admitted is cut with it, but for those that you keep.
    """
    key = "" if args.recovery_key is None else _read_key(args.recovery_key)
    result = frame.call(args, "Revoke", {"host": args.host, "recovery_key": key, "keep": args.keep}).result
    lines = [f"Revoked {_named(peer)}." for peer in result["revoked"]]
    _tell(args, result, *lines, *(f"Kept {_named(peer)}." for peer in result["kept"]))


@command(
    arg("host", metavar="HOST", nargs="?", default="", help="its name or fingerprint; default: this machine"),
    arg("name", metavar="NAME", help="its new name"),
)
def rename(args: Arguments) -> None:
    """Give a machine another name.

    An admin can rename itself and the machines that it admitted. Mail that is under way still arrives.
    """
    _tell(args, frame.call(args, "Rename", {"host": args.host, "name": args.name}).result)


@command(
    arg("host", metavar="HOST", help="its name or fingerprint"),
    arg("role", type=str.lower, choices=("admin", "member", "guest")),
    _ROOMS,
)
def role(args: Arguments) -> None:
    """Change a machine's role, or a guest's rooms.

    An admin can change the machines that it admitted. They keep their keys, their mail and their seats.
    """
    _tell(
        args,
        frame.call(args, "SetRole", {"host": args.host, "role": args.role, "rooms": _rooms(args)}).result,
    )


@command(
    flag("--force", "leave even if entries are only on this machine, or it is the only admin"),
    flag("--clone", "this machine is a copy of one that stays, so tell nobody"),
)
def leave(args: Arguments) -> None:
    """Take this machine out of its mesh.

    It first hands over what is unsent. Its keys are destroyed, and its history stays.
    """
    result = frame.call(args, "Leave", {"clone": args.clone, "force": args.force}).result
    _tell(args, result, "This machine is in no mesh now.")


@command(arg("file", metavar="FILE", nargs="?", help="a new file to write it to, in place of printing it"))
def recovery_key(args: Arguments) -> None:
    """Print the key that can revoke any machine, and remove it from here.

    It is printed once, and then removed from this machine. Keep it somewhere else.
    """
    result = frame.call(args, "RecoveryKey").result
    if args.file:
        with open(os.open(frame.path(args.file), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(f"{result['key']}\n".encode())
            file.flush()
            os.fsync(file)
    frame.show(args, result, f"The only copy is now {safe(args.file)}." if args.file else result["key"])
    frame.call(args, "RecoveryKey", {"remove": True})  # Only now that it is known to be written out.


@command()
def tunnel(args: Arguments) -> None:
    # The far end of an SSH tunnel. It starts this machine's node, unless `tieline down` stopped that.
    from tieline.cli.ssh import splice

    node = local.Local()
    if not os.path.exists(node.home.database):
        raise errors.Unavailable("tieline's state is gone from this machine. Revoke it, and adopt it again.")
    splice(frame.call(args, "Tunnel", start=not node.was_stopped()).result["path"])


def _terms(args: Arguments) -> Json:
    role = "admin" if args.admin else "guest" if args.guest else ""
    return {"role": role, "rooms": _rooms(args), "token_expires": args.token_expires}


def _show_code(args: Arguments, result: Json, where: str, verb: str) -> None:
    """A pipe gets only the code, so that `CODE=$(tieline invite box)` works."""
    code = result["code"]
    dials = f"It dials {', '.join(result['addresses'])}. " if result["addresses"] else ""
    advice = [f"{dials}The code is good until {result['expires_at'][:19]}Z.", *result["notices"]]
    if args.json or sys.stdout.isatty():
        lines = [f"On {where}, run:", "", f"  tieline {verb} {code}", "", *advice]
        frame.show(args, result, safe("\n".join(lines)))
    else:
        frame.show(args, result, code)
        print(safe("\n".join([f"On {where}, run `tieline {verb} CODE`.", *advice])), file=sys.stderr)


def _show_secret(args: Arguments, result: Json) -> None:
    """Only the secret goes to stdout, so that it can be piped to a CI's store of them."""
    frame.show(args, result, result["code"])
    advice = [
        f"Give that to the jobs as TIELINE_JOB. They can write to {', '.join(result['projects'])}.",
        f"They dial {', '.join(result['addresses'])}.",
        f"It is good until {result['expires_at'][:19]}Z, or until `tieline revoke {result['host']}`.",
    ]
    if not args.json:
        print(safe("\n".join([*advice, *result["notices"]])), file=sys.stderr)


def _invite_row(invite: Json) -> list[str]:
    role = " ".join([invite["role"], *invite["rooms"]])
    use = f"reusable, {invite['joined']} joined" if invite["reusable"] else "once"
    return [invite["id"], invite["host"], role, f"{invite['expires_at'][:19]}Z", use]


def _named(peer: Json) -> str:
    return f"{peer['host']} ({peer['role']}, {peer['fingerprint']})"


def _tell(args: Arguments, result: Json, *lines: str) -> None:
    frame.show(args, result, safe("\n".join([*lines, *result["notices"]])))


def _list(args: Arguments, result: Json, *, everyone: bool = False) -> None:
    me, listed = result["this_machine"], result["peers"]
    result["peers"] = shown = [peer for peer in listed if everyone or peer["standing"] == "member"]
    if not me["fingerprint"]:
        step = "" if result["notices"] else " `tieline invite` or `tieline join` pairs it."
        return _tell(args, result, f"{me['host']} is not paired.{step}")
    rows = [
        ["HOST", "ROLE", "FINGERPRINT", "VERSION", "TRANSPORT", "BACKLOG", "STATE"],
        *map(_peer_row, shown),
    ]
    table = aligned(rows) if shown else []
    faults = [f"{peer['host']}: {peer['fault']}" for peer in shown if peer["fault"]]
    at = f", at {', '.join(me['addresses'])}" if me["addresses"] else ""
    gone = [f"Gone: {len(listed) - len(shown)}, which --all lists."] if len(listed) > len(shown) else []
    return _tell(args, result, f"This machine is {_named(me)}{at}.", *table, *faults, *gone)


def _peer_row(peer: Json) -> list[str]:
    transport = f"via {','.join(peer['carriers'])}" if peer["carriers"] else peer["transport"]
    facts = [peer["host"], peer["role"], peer["fingerprint"], peer["version"], transport]
    return [*(fact or "-" for fact in facts), str(peer["backlog"]), _state(peer)]


def _state(peer: Json) -> str:
    if peer["role"] == "job":
        until = f", expires {peer['expires_at'][:16]}Z" if peer["expires_at"] else ""
        return f"a secret of CI jobs{until}" if peer["standing"] == "member" else str(peer["standing"])
    heard = f"heard {spoken(peer['age_seconds'])} ago" if peer["heard_at"] else "never heard"
    if peer["role"] == "relay" and not peer["heard_at"]:
        heard = "not heard since this node started"
    if peer["standing"] != "member":
        return f"{peer['standing']}, {heard}"
    contact = "linked" if peer["linked"] else "through a carrier" if peer["in_contact"] else "out of contact"
    parts = ["not come yet"] if peer["awaited"] else [contact, heard]
    if abs(skew := peer["skew_seconds"] or 0) >= 5:
        parts.append(f"clock {spoken(abs(skew))} {'ahead' if skew > 0 else 'behind'}")
    if peer["rooms"]:
        parts.append(f"shares {' '.join(peer['rooms'])}")
    if peer["expires_at"]:
        parts.append(f"expires {peer['expires_at'][:16]}Z")
    return ", ".join(parts)


def _read_key(name: str) -> str:
    """The node keeps only the letters and digits, so how an editor saved the file cannot matter."""
    try:
        with open(0 if name == "-" else frame.path(name), "rb") as file:
            return file.read(_KEY_FILE_BYTES).decode("ascii", errors="ignore") or " "
    except OSError as error:
        # What was typed is not repeated, as it may be the key itself.
        raise errors.Invalid(
            f"Cannot read the recovery key's file: {error.strerror}. Give --recovery-key its path."
        ) from None


def _rooms(args: Arguments) -> list[str]:
    return frame.items(",".join(args.room)) if args.room else []
