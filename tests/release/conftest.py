import pytest

from tests.release.old import OldRelease


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    return OldRelease(tmp_path_factory.mktemp("release"))
