"""The tables, in a schema named `tieline`. A release only ever adds a step to `_STEPS`."""

from psycopg import Connection

from tieline_relay.errors import Refused
from tieline_relay.tables import Row

_ID = 'text COLLATE "C"'  # ids sort as they do in Python and SQLite

_STEPS = [
    f"""
    CREATE TABLE version (version integer NOT NULL);
    INSERT INTO version VALUES (0);

    CREATE TABLE identity (
        one integer PRIMARY KEY, secret bytea NOT NULL, tls_key bytea NOT NULL, tls_chain bytea NOT NULL,
        contact bytea
    );
    CREATE TABLE offers (
        id bytea PRIMARY KEY, secret bytea NOT NULL, expires_at float8 NOT NULL, quota bigint NOT NULL,
        taken_by {_ID}
    );
    CREATE TABLE meshes (mesh {_ID} PRIMARY KEY, quota bigint NOT NULL);
    CREATE TABLE records (mesh {_ID}, id bytea, record bytea NOT NULL, PRIMARY KEY (mesh, id));
    CREATE TABLE joins (
        mesh {_ID}, id bytea, request bytea NOT NULL, since float8 NOT NULL, answer bytea,
        PRIMARY KEY (mesh, id)
    );

    CREATE TABLE lanes (
        mesh {_ID}, recipient {_ID}, sender {_ID}, lane integer, epoch bigint NOT NULL, size bigint NOT NULL,
        PRIMARY KEY (mesh, recipient, sender, lane)
    );
    CREATE TABLE parcels (
        mesh {_ID}, recipient {_ID}, sender {_ID}, lane integer, upto bigint, upto_tag bytea NOT NULL,
        start bigint NOT NULL, start_tag bytea NOT NULL, size integer NOT NULL, kept_at float8 NOT NULL,
        envelope bytea NOT NULL,
        PRIMARY KEY (mesh, recipient, sender, lane, upto)
    );
    -- Every card is rewritten often, and room on its page spares the index.
    CREATE TABLE cards (
        mesh {_ID}, recipient {_ID}, sender {_ID}, version bigint NOT NULL, kept_at float8 NOT NULL,
        envelope bytea NOT NULL,
        PRIMARY KEY (mesh, recipient, sender)
    ) WITH (fillfactor = 70);
    CREATE TABLE contacts (
        mesh {_ID}, device {_ID}, process text NOT NULL, linked_until float8 NOT NULL,
        PRIMARY KEY (mesh, device)
    );
    CREATE TABLE flushes (slot integer PRIMARY KEY);

    -- Sealed bytes do not compress.
    ALTER TABLE parcels ALTER envelope SET STORAGE EXTERNAL;
    ALTER TABLE cards ALTER envelope SET STORAGE EXTERNAL;
    """,
    "ALTER TABLE cards ADD COLUMN beat bytea, ADD COLUMN beat_at float8",
    f"""
    CREATE TABLE slips (
        mesh {_ID}, id bytea, job {_ID} NOT NULL, machine {_ID} NOT NULL, since float8 NOT NULL,
        size integer NOT NULL, answer bytea, slip bytea,
        PRIMARY KEY (mesh, id)
    )
    """,
]
VERSION = len(_STEPS)
LOCKS = 0x7469_6500  # the first key of the advisory lock on the schema; the next is that of meshes


def migrate(connection: Connection[Row]) -> None:
    """Processes that start together take turns."""
    with connection.transaction():
        connection.execute(f"SELECT pg_advisory_xact_lock({LOCKS}, 0)")
        has_schema, has_tables = connection.execute(
            "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tieline'),"
            " EXISTS (SELECT FROM pg_tables WHERE schemaname = 'tieline' AND tablename = 'version')"
        ).fetchall()[0]
        found = (
            connection.execute("SELECT version FROM tieline.version").fetchall()[0][0] if has_tables else 0
        )
        if found > VERSION:
            raise Refused("The database was written by a newer tieline. It is untouched. Upgrade tieline.")
        if not has_schema:
            connection.execute("CREATE SCHEMA tieline")
        for version, step in enumerate(_STEPS[found:], found + 1):
            connection.execute(f"{step}; UPDATE version SET version = {version}", prepare=False)
