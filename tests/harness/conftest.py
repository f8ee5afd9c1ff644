import pytest

from tests.harness.sandbox import Sandbox


@pytest.fixture
def sandbox():
    made = Sandbox()
    yield made
    made.close()


@pytest.fixture
def user(sandbox):
    made = sandbox.user("desk")
    made.tieline("up", "--host", "desk")
    return made


@pytest.fixture
def peer(user):
    return user.seat("web#peer")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path
