import os
from unittest import mock

import pytest

from tests.support.postgres import postgres, sql


@pytest.fixture(scope="session")
def server():
    """Its log writer is slow, so that a crash does lose what was not flushed."""
    with postgres(wal_writer_delay="10s", autovacuum="off") as running:
        yield running


@pytest.fixture(autouse=True)
def own_environment():
    """Opening a database sets libpq's defaults for the whole process."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def url(server):
    """An empty database."""
    sql(server.url(), "DROP SCHEMA IF EXISTS tieline CASCADE")
    return server.url()
