"""Outside programs: a test skips where one is missing, and fails if that happens in CI."""

import os
import shutil

import pytest


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(program):
    """The program's path."""
    path = shutil.which(program, path=os.environ.get("PATH", "") + ":/usr/sbin:/sbin")
    return path or lacking(f"{program} is not installed")
