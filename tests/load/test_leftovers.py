"""The suite's own check that it leaves no process."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import leftovers
from tests.support.machines import PATH, until

ROOT = Path(__file__).parents[2]
CARELESS = """
import subprocess

def test_careless():
    subprocess.run(["sh", "-c", "sleep 600 >/dev/null 2>&1 &"], env={}, start_new_session=True)
"""


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(not leftovers.SUPPORTED, reason="only Linux can mark processes")
def test_a_run_that_leaves_a_daemon_fails_and_ends_it_and_no_other(lab):
    bystander = lab.start(["sleep", "600"])
    shutil.copy(ROOT / "tests" / "conftest.py", lab.root)
    (lab.root / "test_it.py").write_text(CARELESS)
    env = {"PATH": PATH, "HOME": str(lab.root), "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=lab.root, env=env, capture_output=True, text=True
    )
    (pid,) = set(re.findall(r"test_careless left process (\d+): sleep 600", done.stdout))
    assert done.returncode == 1 and bystander.poll() is None
    until(lambda: has_ended(int(pid)))
