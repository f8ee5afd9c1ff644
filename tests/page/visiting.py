"""Visiting the page by plain HTTP, for what needs no browser."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit


def fetch(port, path, fields=None, **headers):
    """A GET, or with fields a POST. It follows no redirect."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        body = None if fields is None else json.dumps(fields)
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if fields is None else "POST", path, body, named)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


class Visitor:
    """Signs in by a link, and asks what the page's scripts ask."""

    def __init__(self, machine):
        link = urlsplit(machine.call("Open")["url"])
        self.port, self.link = link.port, f"{link.path}?{link.query}"
        self.welcome = fetch(self.port, self.link)
        self.keys = {
            "cookie": self.welcome.headers["set-cookie"].partition(";")[0],
            "x_tieline_proof": self.welcome.headers["location"].partition("=")[2],
        }

    def post(self, name, **fields):
        return fetch(self.port, f"/page/{name}", fields, **self.keys)

    def ask(self, name, **fields):
        response = self.post(name, **fields)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def listed(self, part, field):
        return [item[field] for item in self.ask("state")[part]]

    def flow(self, **query):
        """Every item, the newest first."""
        page = self.ask("flow", **query)
        return page["items"] + (self.flow(**query | {"before": page["low"]}) if page["more"] else [])

    def texts(self, **query):
        return [item.get("text", item.get("fold")) for item in self.flow(**query)]


def hook(machine, seat, event, **fields):
    """Reports a moment of a session, as Codex does."""
    told = json.dumps({"session_id": seat, "hook_event_name": event, **fields})
    project, _, name = seat.partition("#")
    machine.run("hook", "codex", stdin=told, env={"TIELINE_PROJECT": project, "TIELINE_SEAT": name})
