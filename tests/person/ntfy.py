"""A real ntfy server on loopback."""

import http.client
import json
from contextlib import closing, suppress
from subprocess import DEVNULL

from tests.support.machines import free_port, until
from tests.support.needs import need

TOPIC = "private-topic-7731"


class Ntfy:
    def __init__(self, lab):
        self.lab, self.port, self.program = lab, free_port(), need("ntfy")
        self.url = f"ntfy://127.0.0.1:{self.port}/{TOPIC}"

    def start(self):
        config = self.lab.root / "ntfy.yml"
        config.write_text(f'listen-http: "127.0.0.1:{self.port}"\nvisitor-request-limit-burst: 1000000\n')
        command = [self.program, "serve", "--config", config]
        self.lab.start(command, env={"HOME": str(self.lab.root)}, stdout=DEVNULL, stderr=DEVNULL)
        until(lambda: self.messages() is not None, "ntfy")
        return self

    def messages(self):
        with (
            suppress(OSError),
            closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection,
        ):
            connection.request("GET", f"/{TOPIC}/json?poll=1")
            return [json.loads(line) for line in connection.getresponse().read().splitlines()]
        return None

    def titles(self):
        return [message["title"] for message in self.messages()]
