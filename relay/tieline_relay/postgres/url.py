"""Reading a database URL. No message repeats one, as it may hold a password."""

import os
import re
import ssl

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tieline_relay.errors import Refused
from tieline_relay.net.addresses import Address

_NO_FILE = f"{os.devnull}/none"


def conninfo(url: str) -> str:
    """Also sets this process's defaults for libpq."""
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
    # As variables they rank last with libpq, below the URL and any service file.
    for variable, value in _defaults(parts).items():
        os.environ[variable] = os.environ.get(variable) or value
    # In any other encoding, text from an SQL_ASCII database would come as bytes.
    return make_conninfo("", **(parts | {"client_encoding": "UTF8"}))


def _defaults(parts: dict[str, str]) -> dict[str, str]:
    def setting(name: str) -> str:
        return parts.get(name) or os.environ.get(f"PG{name.upper()}", "")

    # Of several hosts, it takes the primary.
    defaults = {"PGCONNECT_TIMEOUT": "5", "PGAPPNAME": "tieline relay", "PGTARGETSESSIONATTRS": "read-write"}
    hosts = (setting("hostaddr") or setting("host")).split(",")
    if setting("service") or not all(map(_is_local, hosts)):
        defaults["PGSSLMODE"] = "require"
    # libpq gives up on TLS if it may not even look for a client certificate, as under ProtectHome.
    own = os.path.expanduser("~/.postgresql")
    if not os.path.exists(f"{own}/postgresql.crt"):
        defaults["PGSSLCERT"] = _NO_FILE
    if setting("sslmode") == "verify-full" and not os.path.exists(f"{own}/root.crt"):
        defaults["PGSSLROOTCERT"] = ssl.get_default_verify_paths().cafile or "system"
    return defaults


def _is_local(host: str) -> bool:
    """A Unix socket, or loopback."""
    return not host or host[0] in "/@" or Address(host, 0).loopback
