import pytest

from tests.harness.sandbox import Sandbox


@pytest.fixture
def sandbox():
    made = Sandbox()
    yield made
    made.close()


@pytest.fixture
def user(sandbox):
    return sandbox.user("ada")
