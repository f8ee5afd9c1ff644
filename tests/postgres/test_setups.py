"""Databases as people really run them: with TLS, in another encoding, and behind a pooler."""

import asyncio
import os
import subprocess
import sys
from contextlib import aclosing, closing

import pytest

from tests.support.needs import need
from tests.support.postgres import postgres
from tieline_relay.errors import Refused
from tieline_relay.postgres.database import Database
from tieline_relay.postgres.opening import in_database
from tieline_relay.postgres.url import conninfo
from tieline_relay.sync.journal import NotStored

USES_TLS = """
import sys
from tieline_relay.postgres.database import Database
print(Database(sys.argv[1]).run("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")[0][0])
"""


@pytest.fixture(scope="module")
def secure():
    with postgres(ssl="on") as running:
        yield running


@pytest.mark.parametrize("mode", ["", "?sslmode=require", "?sslmode=verify-full"])
def test_tls_works_where_the_home_folder_may_not_be_entered(secure, tmp_path, mode):
    (home := tmp_path / "home").mkdir(0)
    (trusted := tmp_path / "system-cas.pem").write_bytes(secure.certificate.read_bytes())
    powerless = ["--inh-caps=-all", "--bounding-set=-all"] if os.geteuid() == 0 else []
    url = secure.url().replace("127.0.0.1", "localhost") + mode
    done = subprocess.run(
        [need("setpriv"), *powerless, sys.executable, "-c", USES_TLS, url],
        env={"HOME": str(home), "SSL_CERT_FILE": str(trusted)},
        capture_output=True,
        text=True,
    )
    home.chmod(0o700)
    assert done.stdout == "True\n", done.stderr


def test_verify_full_refuses_a_certificate_that_no_trusted_ca_signed(secure):
    with pytest.raises(NotStored, match="certificate"):
        in_database(secure.url().replace("127.0.0.1", "localhost") + "?sslmode=verify-full")


def test_a_database_not_known_to_be_local_is_reached_in_clear_text_only_if_asked(url):
    unknown = url.replace("127.0.0.1", "127.1")  # The same server, by a spelling that is not recognised.
    with pytest.raises(NotStored, match="SSL was required"):
        in_database(unknown)
    in_database(unknown + "?sslmode=disable").close()


@pytest.mark.parametrize(
    ("rest", "variables", "mode"),
    [
        ("localhost/db", {}, None),
        ("[::1]/db", {}, None),
        ("/db?host=/run/postgresql", {}, None),
        ("localhost,db.example.com/db", {}, "require"),
        ("localhost/db?hostaddr=192.0.2.1", {}, "require"),
        ("/db", {"PGHOST": "db.example.com"}, "require"),
        ("/db?service=main", {}, "require"),
        ("db.example.com/db", {"PGSSLMODE": "verify-ca"}, "verify-ca"),
    ],
)
def test_tls_is_required_however_another_machine_is_named(rest, variables, mode):
    os.environ.update(variables)
    conninfo(f"postgresql://{rest}")
    assert os.environ.get("PGSSLMODE") == mode


def test_ids_come_back_as_text_from_an_sql_ascii_database(server):
    url = server.new_database("TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'")
    with closing(in_database(url)) as storage:
        storage.spool.note_linked("mesh", "device", "process", 2)
        assert storage.spool.contacts("mesh", 1) == {"device": True}


def test_behind_a_session_pool_a_process_hears_its_siblings_and_not_itself(server, url):
    async def first_heard(pooled):
        with closing(Database(pooled)) as one, closing(Database(pooled)) as other:
            one.run("SELECT pg_notify('tieline', 'own')")
            other.run("SELECT pg_notify('tieline', 'sibling')")
            async with aclosing(one.notices()) as notices:
                return await anext(notices)

    with server.pooled("session") as pooled:
        assert asyncio.run(first_heard(pooled)) == "sibling"


def test_a_transaction_pool_is_refused_by_name(server, url):
    with server.pooled("transaction") as pooled, pytest.raises(Refused, match="transaction mode"):
        in_database(pooled)
