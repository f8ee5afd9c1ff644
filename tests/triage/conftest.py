import os

import pytest


@pytest.fixture
def bare_environment(monkeypatch, tmp_path):
    """A program inherits the environment of the process that runs it, here the test's own."""
    for name in list(os.environ):
        if name != "PYTEST_CURRENT_TEST":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.defpath)
