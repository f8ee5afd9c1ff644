"""Sends one notification through Apprise, in a process of its own, so that no node ever loads it.

The address comes on stdin, as any user can read a process's arguments. With no title it is only checked.
"""

import json
import logging
import sys
from urllib.parse import quote

import apprise


def main() -> str | None:
    logging.disable()  # Apprise logs an address whole.
    asked, services = json.load(sys.stdin), apprise.Apprise()
    url = asked["url"]
    if url.startswith(("ntfy://", "ntfys://")) and asked["link"] and "click=" not in url:
        url += f"{'&' if '?' in url else '?'}click={quote(asked['link'], safe='')}"
    if not services.add(url) or len(services) != 1:
        return "it is not one address that Apprise knows"
    if asked["title"] and not services.notify(
        asked["body"], asked["title"], body_format=apprise.NotifyFormat.TEXT
    ):
        return "the service could not be reached, or refused it"
    return None


if __name__ == "__main__":
    sys.exit(main())
