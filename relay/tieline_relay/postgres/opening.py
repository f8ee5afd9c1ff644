"""Opening a relay's storage in PostgreSQL, whose library is an extra and is loaded only here."""

from importlib.util import find_spec

from tieline_relay.errors import Refused
from tieline_relay.service.storage import Storage


def in_database(url: str) -> Storage:
    if not find_spec("psycopg"):
        raise Refused("A relay on PostgreSQL needs an extra. Install tieline as `tieline[postgres]`.")
    from tieline_relay.postgres.storage import PostgresStorage

    return PostgresStorage(url)
