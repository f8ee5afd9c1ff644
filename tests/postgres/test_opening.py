"""URLs, the schema, and what is said when the database cannot be used."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.machines import free_port
from tests.support.postgres import PASSWORD, sql
from tieline_relay.errors import MeshError, Refused
from tieline_relay.postgres.opening import in_database


def device_of(url):
    with closing(in_database(url)) as storage:
        return storage.store.identity().keys.device


def test_processes_that_start_together_on_an_empty_database_are_one_relay(url):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(device_of, [url] * 6))) == 1


def test_a_url_may_be_typed_loosely_or_leave_the_password_to_the_environment(url, monkeypatch):
    device = device_of(url)
    assert device_of(f" {url.replace('postgresql', 'Postgres')}\r\n") == device
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert device_of(url.replace(f":{PASSWORD}", "")) == device


def test_a_user_who_owns_only_the_schema_is_enough(url):
    sql(url, f"CREATE USER modest PASSWORD '{PASSWORD}'; CREATE SCHEMA tieline AUTHORIZATION modest")
    with closing(in_database(url.replace("relay:", "modest:"))) as storage:
        storage.spool.flush()
        assert storage.store.meshes() == {}


def test_a_newer_schema_is_refused_untouched(url):
    sql(url, "CREATE SCHEMA tieline; CREATE TABLE tieline.version AS SELECT 99 AS version")
    with pytest.raises(Refused, match="newer tieline"):
        in_database(url)
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'tieline'") == [("version",)]
    assert sql(url, "SELECT version FROM tieline.version") == [(99,)]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("postgresql://relay:hunter2@127.0.0.1:{port}/postgres", "authentication failed"),
        ("postgresql://relay:hunter2@127.0.0.1:{closed}/postgres", "refused"),
        ("postgresql://relay:x@hunter2@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://relay:hunter2/x@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://relay:hunter2%zz@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://relay:hunter2%ff@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://relay:hunter2@127.0.0.1:{port}/postgres?nonsense=1", "malformed"),
        ("mysql://relay:hunter2@127.0.0.1:{port}/postgres", "must be a URL like"),
        ("", "must be a URL like"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(server, typed, words):
    with pytest.raises(MeshError, match=words) as refusal:
        in_database(typed.format(port=server.port, closed=free_port()))
    assert "hunter2" not in str(refusal.value) and "\n" not in str(refusal.value)


def test_without_the_extra_the_command_says_what_to_install(lab, url):
    without = "import sys; sys.modules['psycopg'] = None; from tieline.__main__ import main; sys.exit(main())"
    command = [sys.executable, "-c", without, "relay", "--listen", "127.0.0.1:0", "--database", url]
    done = subprocess.run(command, env=lab.machine(up=False).env, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "tieline[postgres]" in done.stderr
