"""Who may use the page, and how `tieline open` hands over the link."""

import asyncio
import json
import time
from types import SimpleNamespace

from tests.page.visiting import Visitor, fetch
from tests.support.machines import until
from tieline.doors import access
from tieline.doors.port import Port
from tieline.services.context import Context
from tieline.store.database import MEMORY, Store


def test_only_a_link_opens_the_page_and_only_once(lab):
    desk = lab.machine()
    lead, visitor = desk.seat("web#lead"), Visitor(desk)
    lead.send("FACT", "a secret")
    port, keys, token = visitor.port, visitor.keys, lead.call("Env")["token"]
    assert {"HttpOnly", "SameSite=strict"} <= set(visitor.welcome.headers["set-cookie"].split("; "))
    again = fetch(port, visitor.link)
    assert (again.status, again.headers["set-cookie"]) == (401, None)
    assert (fetch(port, "/").status, fetch(port, "/", **keys).status) == (401, 200)
    assert "default-src 'none'; script-src 'self';" in fetch(port, "/").headers["content-security-policy"]
    assert fetch(port, "/static/..%2Faccess.py").status == 404

    name, _, value = keys["cookie"].partition("=")
    assert "a secret" in fetch(port, "/page/flow", {}, **keys).text
    for status, headers in (
        (401, {"authorization": f"Bearer {token}"}),
        (401, {"cookie": f"{name}={token}", "x_tieline_proof": token}),
        (401, {"cookie": keys["cookie"]}),  # All that a server on another port is ever sent.
        (401, {"x_tieline_proof": keys["x_tieline_proof"]}),
        (401, keys | {"cookie": f"{name}=9{value}"}),
        (401, keys | {"x_tieline_proof": "é"}),
        (403, keys | {"host": f"rebound.example:{port}"}),
        (403, keys | {"origin": f"http://127.0.0.1:{port + 1}"}),
    ):
        for request, fields in (("flow", {}), ("file", {}), ("send", {"type": "FACT", "text": "forged"})):
            assert fetch(port, f"/page/{request}", fields, **headers).status == status, headers
    assert fetch(port, "/v1/Open", {}, authorization=f"Bearer {token}").status == 403
    assert fetch(port, "/v1/Inbox", {}, **keys).status == 401

    for request, fields in (
        ("flow", {"before": "x"}),
        ("flow", {"before": 2**70}),
        ("flow", {"words": "\ud800"}),
        ("flow", {"type": "NOTE"}),
        ("flow", {"seat": "web@desk"}),
        ("entry", {"whose": 1}),
        ("send", {"type": "FACT", "text": "x", "from": "web#lead"}),
        ("send", {"type": "FACT", "text": "x", "attach": [desk.home.database]}),
        ("send", {"type": "FACT", "text": "x", "branch": "", "folder": "/"}),
    ):
        assert visitor.post(request, **fields).status == 400, fields
    assert visitor.post("entry", id="0").status == visitor.post("inbox").status == 404
    assert visitor.texts() == ["a secret"]


def test_links_and_cookies_run_out():
    now = [time.time()]
    ctx = Context(Store(MEMORY), now=lambda: now[0])
    door = access.Access(ctx, Port(1))
    fresh, late = (asyncio.run(door.link(None)).url.partition("=")[2] for _ in range(2))
    request = SimpleNamespace(cookies={door.cookie: door.redeem(fresh)[0]})
    now[0] += access.LINK_LIFE + 1
    assert door.redeem(late) is None and door.has_cookie(request)
    now[0] += access.COOKIE_LIFE
    assert not door.has_cookie(request)


def test_open_starts_a_browser_or_prints_the_tunnel(lab):
    desk = lab.machine()
    port = desk.json("open")["port"]
    told = desk.run("open", env={"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.7 2222"}).stdout
    assert f"http://127.0.0.1:{port}/open?key=" in told
    assert f"ssh -L {port}:127.0.0.1:{port} -N -p 2222 " in told and "192.0.2.7" in told

    (browser := desk.root / "browser").write_text('#!/bin/sh\necho "$1" > "$HOME/opened"\n')
    browser.chmod(0o755)
    opened, env = desk.root / "opened", {"BROWSER": str(browser)}
    assert "url" in json.loads(desk.run("open", "--json", env=env).stdout) and not opened.exists()
    told = desk.run("open", env=env).stdout
    signpost = desk.root / "state/open.html"
    assert until(lambda: opened.exists() and opened.read_text()).strip() == signpost.as_uri()
    assert told.split()[-1] in signpost.read_text() and "ssh -L" not in told
    assert signpost.stat().st_mode & 0o777 == 0o600
