"""Opening the operator's page."""

import getpass
import io
import os
import socket
import sys
import webbrowser
from html import escape
from pathlib import Path

from tieline import disk
from tieline.cli import frame
from tieline.cli.frame import Arguments, Json, arg, command, flag, one_of
from tieline.errors import Invalid
from tieline.home import Home

GROUP = "Start"


@command(
    flag("--print", "only print the link"),
    arg("--entry", metavar="ID", help="open it at this entry"),
    one_of(
        flag("--phone", "show the link as a QR code; it needs the setting page_url"),
        flag("--sign-out", "end every sign-in, in every browser"),
    ),
)
def open(args: Arguments) -> None:
    """Open the operator's page.

    The link works once, within 10 minutes. With --json no browser is started.
    """
    if args.sign_out:
        frame.run(args, "SignOut")
        return
    link = frame.call(args, "Open").result
    if args.phone and not link["public_url"]:
        raise Invalid(
            "A phone cannot reach this page. Put it behind an HTTPS proxy of yours, "
            "set page_url to that address, and run `tieline up`."
        )
    link["url"] = link["public_url" if args.phone else "url"]
    if args.entry:
        args.operator = True
        link["url"] += f"&entry={frame.call(args, 'Status', {'id': args.entry}).result['id']}"
    if args.phone:
        frame.show(
            args,
            link,
            f"{_qr_code(link['url'])}\nScan this within 10 minutes. It works once.\n\n  {link['url']}",
        )
    else:
        frame.show(args, link, _instructions(link) if args.json or args.print else launch(link))


def _qr_code(url: str) -> str:
    import segno

    segno.make(url).terminal(drawn := io.StringIO(), compact=True)
    return drawn.getvalue()


def launch(link: Json, home: Home | None = None) -> str:
    """Opens the link in a browser if this machine has one, and returns what to tell the person."""
    if _has_screen() and webbrowser.open(_signpost(link["url"], home or Home())):
        return f"The page is opening in your browser. If it does not, use this link, once:\n\n  {link['url']}"
    return _instructions(link)


def _signpost(url: str, home: Home) -> str:
    """A private file that leads on to the link, as any user can read the arguments of a browser."""
    file = Path(home.file("open.html"))
    page = f'<!doctype html><title>tieline</title><meta http-equiv="refresh" content="0; url={escape(url)}">'
    try:
        disk.replace(file, page.encode(), private=True)
    except OSError:
        return url.partition("/open")[0]  # On a full disk, the page says how to sign in.
    return file.as_uri()


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser, which only uses the link up."""
    if sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ:
        return True
    return any(os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))


def _instructions(link: Json) -> str:
    port, came = link["port"], os.environ.get("SSH_CONNECTION", "").split()
    # The address and port by which this shell came are known to work.
    host, ssh_port = came[2:] if len(came) == 4 else (socket.gethostname(), "22")
    try:
        user = f"{getpass.getuser()}@"
    except (KeyError, OSError):
        user = ""
    return (
        f"Open this link in a browser. It works once, within 10 minutes.\n\n  {link['url']}\n\n"
        "If your browser is on another machine, first run there:\n\n"
        f"  ssh -L {port}:127.0.0.1:{port} -N {f'-p {ssh_port} ' * (ssh_port != '22')}{user}{host}"
    )
