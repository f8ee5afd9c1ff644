"""Reading a database URL. No message repeats one, as it may hold a password."""

import os
import re

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tieline_relay.errors import Refused

_DEFAULTS = {
    "connect_timeout": ("PGCONNECT_TIMEOUT", "5"),
    "application_name": ("PGAPPNAME", "tieline relay"),
    # Of several hosts, the primary.
    "target_session_attrs": ("PGTARGETSESSIONATTRS", "read-write"),
}


def conninfo(url: str) -> str:
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower() not in ("postgres", "postgresql"):
        raise Refused("The database must be a URL like postgresql://USER:PASSWORD@HOST/NAME.")
    malformed = Refused(
        "The database URL is malformed. Write it as postgresql://USER:PASSWORD@HOST/NAME,"
        " with any @ / % or space in the password percent-encoded."
    )
    try:
        parts = {key: str(value) for key, value in conninfo_to_dict(f"postgresql://{rest}").items()}
    except (psycopg.Error, UnicodeError):
        raise malformed from None
    # A bare @ or / in a password moves the rest of it into a part that errors do repeat.
    misread = "@" in parts.get("host", "") + parts.get("dbname", "")
    if misread or not re.fullmatch("[0-9,]*", parts.get("port", "")):
        raise malformed
    defaults = {key: os.environ.get(variable, value) for key, (variable, value) in _DEFAULTS.items()}
    return make_conninfo("", **(defaults | parts))
