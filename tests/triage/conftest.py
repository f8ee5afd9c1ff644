import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.needs import lacking

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
FETCH = "from tieline.services.wake.triage.model import *; print(fetch(DEFAULT_MODEL))"
HUB = {
    "HF_HUB_CACHE": str(Path(tempfile.gettempdir(), f"tieline-test-models-{os.getuid()}")),
    **{k: v for k, v in os.environ.items() if k.startswith("HF_HUB_") or k in CERTIFICATE_VARIABLES},
}


@pytest.fixture(scope="session")
def hub():
    """All that a download gets from the outer environment. Its cache outlives the test run."""
    return HUB


@pytest.fixture(scope="session")
def model(hub, tmp_path_factory):
    """The folder of the real default model."""
    environment = {"HOME": str(tmp_path_factory.mktemp("home")), **hub}
    done = subprocess.run([sys.executable, "-c", FETCH], env=environment, capture_output=True, text=True)
    return lacking(f"no triage model: {done.stderr[-300:]}") if done.returncode else done.stdout.strip()


@pytest.fixture
def bare_environment(monkeypatch, tmp_path):
    """Back ends inherit the environment of the process that runs them, here the test's own."""
    for name in list(os.environ):
        if name != "PYTEST_CURRENT_TEST":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.defpath)
