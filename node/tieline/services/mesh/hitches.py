"""Why mail does not get through, in words. `status`, `peers` and `doctor` all say these."""

from tieline_relay.membership import Membership
from tieline_relay.sync.hitches import Hitch, Trouble

_WORDS = {
    Trouble.QUOTA: (
        "{} is full, and takes more only as its mail is fetched.",
        "Bring the recipient online. On a relay, `tieline relay --mesh ID --quota SIZE` makes room.",
    ),
    Trouble.DISK: ("{} cannot store mail, as its disk is full or failing.", "Free some space there."),
    Trouble.WIPED: (
        "{} shows another certificate, or no longer knows this machine.",
        "If it was wiped, adopt it again.",
    ),
    Trouble.OLDER: ("{} runs an older tieline.", "Upgrade tieline there."),
    Trouble.NEWER: ("{} runs a newer tieline.", "Upgrade tieline on this machine."),
}


def explain(hitch: Hitch, view: Membership) -> tuple[str, str]:
    """The cause, and what to do about it."""
    cause, fix = _WORDS[hitch.trouble]
    return cause.format(view.members[hitch.at].host), fix
