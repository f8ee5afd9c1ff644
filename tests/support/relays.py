"""Real relay processes, and HAProxy in front of them with the configuration that ships."""

import json
import subprocess
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.machines import free_port
from tests.support.needs import need

HAPROXY = Path(__file__).parents[2] / "deploy/haproxy.cfg"
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Relay:
    def __init__(self, lab, *flags, database="", listen="", machine=None):
        self.machine = machine or lab.machine("relay", up=False)
        if database:
            self.machine.env["TIELINE_DATABASE"] = database
        self.listen, self.metrics = listen or f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self._flags = ["--listen", self.listen, "--metrics", self.metrics, *flags]
        self._log = self.machine.root / "relay.log"
        self.start()

    def start(self):
        with open(self._log, "a") as log:
            self.process = self.machine.spawn("relay", "--json", *self._flags, stderr=log)
        line = self.process.stdout.readline()
        assert line, self._log.read_text()
        self.first = json.loads(line)
        assert "error" not in self.first, self.first
        self.code = self.first.get("code")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def manage(self, *flags):
        return self.machine.json("relay", *flags)

    def log(self):
        return self._log.read_text()

    def events(self, name):
        return [line for line in map(json.loads, self.log().split("\n")[:-1]) if line["event"] == name]

    def ready(self):
        try:
            return _HTTP.open(f"http://{self.metrics}/ready").status == 200
        except urllib.error.HTTPError:
            return False

    def metric(self, name, **labels):
        """The sum of its samples that have these labels."""
        families = text_string_to_metric_families(
            _HTTP.open(f"http://{self.metrics}/metrics").read().decode()
        )
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def balance(lab, address, one, other):
    config = HAPROXY.read_text().replace("bind :7447", f"bind {address}")
    for name, relay in (("relay1", one), ("relay2", other)):
        config = config.replace(
            f"{name}:7447 port 9447", f"{relay.listen} port {relay.metrics.split(':')[1]}"
        )
    (path := lab.root / "haproxy.cfg").write_text(config.replace("maxconn 8000", "maxconn 200"))
    return lab.start([need("haproxy"), "-db", "-f", path], stdout=subprocess.DEVNULL)
