"""CI jobs: the real command in a fresh home, or its code in this process, which is far quicker."""

import os
import tempfile
from pathlib import Path
from unittest import mock

from tests.support.machines import PATH, Shell
from tieline.cli import job


class Job(Shell):
    def __init__(self, lab, secret):
        self.home = Path(tempfile.mkdtemp(prefix="job-", dir=lab.root))
        env = {"HOME": str(self.home), "PATH": PATH, "LANG": "C.UTF-8", "TIELINE_JOB": secret}
        super().__init__(lab, env, self.home)

    def send(self, type, text, **fields):
        with mock.patch.dict(os.environ, self.env, clear=True):
            return job.send(_request(type, text) | fields).result

    def ask(self, text, timeout=60, **fields):
        with mock.patch.dict(os.environ, self.env, clear=True):
            return job.ask(_request("QUESTION", text) | fields, timeout).result


def _request(type, text):
    return {"type": type, "text": text, "tldr": "", "to": [], "attach": [], "request_id": ""}
