"""The ssh command line that runs tieline on another machine. The CLI imports it, so it stays light."""

import re

from tieline_relay.errors import Refused

# A shell that is not interactive often lacks the folder where pipx and uv put commands.
# A copy that `adopt` put there goes before any other.
# The login shell may be tcsh or fish, so it only passes the quoted words on to sh.
REMOTE_PROGRAM = (
    """sh -c 'PATH="$HOME/.local/share/tieline/bin:$PATH:$HOME/.local/bin"; exec tieline "$@"' sh"""
)

_URL = re.compile(r"ssh://(?:(\w[\w.@-]*)@)?(?:(\w[\w.-]*)|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?/?", re.I)


def ssh_command(url: str, program: str, arguments: str, *, prompts: bool, shared: bool = True) -> list[str]:
    match = _URL.fullmatch(url.strip())
    if not match:
        raise Refused(f"{url!r} is not an SSH address. Write it as ssh://USER@BOX or ssh://USER@BOX:PORT.")
    user, name, ipv6, port = match.groups()
    # The user's config still applies, but for what would disturb a stream of bytes.
    options = ["RemoteCommand=none", "ClearAllForwardings=yes", "ForwardAgent=no", "ConnectTimeout=10"]
    # A master that the user has open is used. As one itself, this would end the user's sessions when it ends.
    options.append("ControlMaster=no" if shared else "ControlPath=none")
    if not prompts:
        options.append("BatchMode=yes")
    return [
        "ssh",
        "-T",
        *(f"-o{option}" for option in options),
        *(["-l", user] if user else []),
        *(["-p", port] if port else []),
        "--",
        name or ipv6,
        f"{program or REMOTE_PROGRAM} {arguments}",
    ]
