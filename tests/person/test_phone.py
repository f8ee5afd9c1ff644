"""The page on a phone, behind a real TLS proxy, reached from a notification."""

import json
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.browsers import chromium
from tests.harness.clients import Session
from tests.page.visiting import fetch
from tests.person.ntfy import Ntfy
from tests.support.machines import free_port, until
from tests.support.needs import need

CERTS = Path(__file__).parents[2] / "certs-example" / "make-certs.sh"
NGINX = """daemon off; pid nginx.pid; events {{}}
http {{
  access_log off; client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{outer} ssl; ssl_certificate relay.pem; ssl_certificate_key relay.key;
    location / {{ proxy_pass http://127.0.0.1:{inner}; proxy_set_header X-Forwarded-Proto https; }}
  }}
}}"""


def proxy(lab, outer, inner):
    need("openssl")
    subprocess.run([CERTS, folder := lab.root / "certs", "localhost"], check=True, capture_output=True)
    (folder / "nginx.conf").write_text(NGINX.format(outer=outer, inner=inner))
    lab.start([need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"])

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", outer)):
            return True

    until(listens, "nginx")


def test_with_the_laptop_off_a_notifications_link_leads_to_the_item_and_it_is_answered_there(lab):
    ntfy, outer = Ntfy(lab).start(), free_port()
    desk, box = lab.mesh("desk", "box", notify_after="1s", page_url=f"https://localhost:{outer}/")
    desk.down()
    box.run("notify", "add", ntfy.url)
    link = box.json("open", "--phone")
    proxy(lab, outer, link["port"])
    dev = box.seat("api#dev")
    asked = dev.send("QUESTION", "Round up or down?", to=["operator"], choices=["Up", "<b>Down</b>"])
    (told,) = until(ntfy.messages, "the notification")
    assert told["click"] == f"https://localhost:{outer}/#entry={asked['id']}"

    with chromium(lab.root) as browser:
        size = {"width": 360, "height": 740}
        phone = browser.new_context(viewport=size, is_mobile=True, has_touch=True, ignore_https_errors=True)
        (first := phone.new_page()).goto(link["url"])
        expect(first.locator("#link")).to_have_text("Live", timeout=60_000)
        assert [cookie["secure"] for cookie in phone.cookies()] == [True]
        first.close()

        (page := phone.new_page()).goto(told["click"])
        item = page.locator("#sheet")
        expect(item).to_contain_text("Round up or down?", timeout=60_000)
        expect(page.locator(".need .verdicts button")).to_have_text(["Up", "<b>Down</b>"])
        expect(item.get_by_role("button", name="Answer", exact=True)).to_be_visible()
        item.get_by_role("button", name="<b>Down</b>").tap()
        (answer,) = until(dev.inbox, "the answer")
        assert (answer["from"], answer["text"]) == ("operator", "<b>Down</b>")
        expect(item.locator(".verdicts button")).to_have_count(0, timeout=60_000)

        session = Session(box, "first")
        for number, (button, behavior) in enumerate([("Approve", "allow"), ("Deny", "deny")], 2):
            given = {"command": f"make <i>{behavior}</i>"}
            hook = box.spawn("hook", "claude", "--dialog", env=session.env, stdin=subprocess.PIPE)
            with hook.stdin:
                hook.stdin.write(session.event("PermissionRequest", tool_name="Bash", tool_input=given))
            until(lambda n=number: len(ntfy.messages()) == n, "the dialog's notification")
            (page := phone.new_page()).goto(ntfy.messages()[-1]["click"])
            expect(page.locator("#sheet")).to_contain_text(given["command"], timeout=60_000)
            page.locator("#sheet").get_by_role("button", name=button, exact=True).tap()
            assert json.loads(hook.stdout.read())["hookSpecificOutput"]["decision"]["behavior"] == behavior

        box.run("open", "--sign-out")
        expect(page.locator("body")).to_have_attribute("data-link", "locked", timeout=60_000)


def test_page_url_opens_the_page_and_nothing_else(lab):
    box = lab.machine("box", page_url="https://Box.example.org")
    asked = box.seat("api#dev").send("QUESTION", "Which?", to=["operator"])
    link, named = box.json("open", "--phone", "--entry", asked["id"][:8]), {"host": "box.example.org"}
    welcome = fetch(link["port"], link["url"].removeprefix("https://box.example.org"), **named)
    assert welcome.headers["location"].startswith(f"/#entry={asked['id']}&proof=")
    assert fetch(link["port"], "/v1/Whoami", {}, **named).status == 403
    assert fetch(link["port"], "/", host="other.example.org").status == 403
    assert fetch(link["port"], "/page/state", {}, origin="https://other.example.org", **named).status == 403
    assert "█" in box.run("open", "--phone").stdout


@pytest.mark.parametrize("site", ["http://box.example.org", "https://box.example.org/tieline"])
def test_page_url_must_be_a_whole_https_site(lab, site):
    assert "HTTPS address with no path" in lab.machine(up=False, page_url=site).fails("up")
