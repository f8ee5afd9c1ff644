"""The flow, the map and the link to the node."""

import json
import os
import re
from types import SimpleNamespace

from playwright.sync_api import expect

from tests.browser.browsers import barriers, crossed, overflow, paired, screens
from tests.browser.parts import button, link, opened, reach, row, texts
from tests.harness.clients import Session
from tests.page.visiting import hook
from tests.support.machines import until

HOSTILE = '<script>window.hit=1</script><img src=x onerror="window.hit=1">&amp;</p>'


def test_the_file_that_open_gives_a_browser_signs_it_in(lab, browser):
    desk = lab.machine()
    desk.run("open", env={"BROWSER": "true"})
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"file://{desk.home.file('open.html')}")
        expect(page.locator("#link")).to_have_text("Live")


def test_a_remote_ask_appears_live_is_answered_and_an_unsent_one_is_traced(lab, visit):
    desk, box = lab.mesh("desk", "box")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    page = visit(desk)
    page.evaluate("window.sameDocument = true")
    expect(page.locator("#waiting")).to_have_text("Nothing is waiting on you")
    expect(page.locator("#flow")).to_contain_text("No entries yet")

    asked = dev.send("QUESTION", "May I drop the old table?", to=["operator"])["id"]
    expect(row(page, "May I drop")).to_contain_text(re.compile("api@box#dev.*remote"))
    expect(page).to_have_title("(1) tieline · desk")
    page.get_by_label("Answer api@box#dev").fill("Yes, after the backup.")
    page.get_by_role("button", name="Answer", exact=True).click()
    [answer] = until(dev.inbox)
    assert (answer["from"], answer["re"], answer["text"]) == (
        "operator@desk",
        asked,
        "Yes, after the backup.",
    )
    expect(page).to_have_title("tieline · desk")
    expect(row(page, "May I drop")).to_contain_text("answered")

    machine = page.locator(".machine", has_text="box")
    expect(machine).to_contain_text(re.compile(r"linked.*heard.*backlog \d+.*skew.*api#dev"))
    box.down()
    expect(machine).to_contain_text(re.compile("out of contact.*api#dev.*unknown"))
    lead.send("REQUEST", "Rebuild the index.", to=["api@box#dev"])
    expect(page.locator("#waiting")).to_contain_text("1 entry has not reached box")
    page.locator(".stray", has_text="Rebuild the index.").click()
    expect(page.locator("#sheet .hops b")).to_have_text(["sent", "unsent"])
    expect(page.locator("#sheet .way")).to_contain_text("box was last heard")
    box.up()
    until(dev.inbox)
    expect(page.locator("#sheet .hops b")).to_have_text(["sent", "delivered", "read"])
    expect(page.locator(".stray, article.need")).to_have_count(0)
    assert page.evaluate("window.sameDocument")


def test_the_page_says_when_the_node_is_lost_and_catches_up_with_no_gap(lab, visit):
    desk = lab.machine()
    lead = desk.seat("web#lead")
    asked = lead.send("QUESTION", "Ship it?", to=["operator"])["id"]
    page = visit(desk)
    page.get_by_label("Answer web#lead").fill("Ship it.")
    desk.kill()
    expect(page.get_by_role("alert").first).to_contain_text("lost the node")
    expect(page).to_have_title("(1) Offline · tieline · desk")
    page.get_by_role("button", name="Answer", exact=True).click()
    expect(page.locator("#waiting .error")).to_contain_text("Nothing you typed is lost")

    page.context.set_offline(True)
    desk.up()
    for n in range(100):
        lead.send("FACT", f"missed {n}")
    page.context.set_offline(False)
    expect(page.locator("#banner")).to_be_hidden()
    page.get_by_role("button", name="Answer", exact=True).click()
    assert [(entry["re"], entry["text"]) for entry in until(lead.inbox)] == [(asked, "Ship it.")]
    expect(row(page, "Ship it.")).to_be_visible()
    until(lambda: page.mouse.wheel(0, 3000) or "Ship it?" in texts(page))
    assert texts(page) == ["Ship it.", *(f"missed {n}" for n in reversed(range(100))), "Ship it?"]

    os.chmod(desk.home.database, 0)
    expect(page.locator("#banner")).to_contain_text("cannot be used")
    os.chmod(desk.home.database, 0o600)
    lead.send("FACT", "mended")
    expect(page.locator("#banner")).to_be_hidden()


def test_hostile_text_is_only_ever_text(lab, visit):
    desk = lab.machine()
    evil, other = desk.seat("web#evil"), desk.seat("web#other")
    evil.call("Focus", text=HOSTILE)
    (file := desk.cwd / "<img src=x onerror=hit=1>").write_text("x")
    evil.send("QUESTION", f"{HOSTILE}\x1b[2J\u202e", to=["operator"], tldr=HOSTILE, attach=[str(file)])
    evil.fails("send", "FACT", HOSTILE, "--to", "nobody")
    evil.call("Ring", to=other.name, subject=HOSTILE, opening="hello")
    page = visit(desk)
    opened(page, "<script>")
    expect(page.locator("#sheet .text")).to_have_text(HOSTILE + r"\x1b[2J\u202e")
    for place in ("#waiting", ".seat .doing", ".stray", "#calls", "#sheet .subject"):
        expect(page.locator(place)).to_contain_text(HOSTILE)
    expect(page.locator("#sheet .file")).to_contain_text(file.name)
    assert page.locator("#sheet :is(script, img)").count() == 0
    page.keyboard.press("Escape")
    page.get_by_label("Search").fill('"<script> OR (')
    expect(page.locator("#flow")).to_contain_text("Nothing matches")
    assert page.locator("#columns :is(script, img)").count() == 0
    assert page.evaluate("window.hit") is None


def test_the_operator_writes_and_speaks_by_keyboard_and_looking_reads_nothing(lab, visit):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    waiter = dev.spawn("wait", "--once")
    lead.call("Ring", to=dev.name, subject="Rounding", opening="Where do you round?")
    assert waiter.wait(60) == 0
    dev.call("Say", text="On each line.")
    page = visit(desk)
    expect(row(page, "Where do you round?")).to_contain_text(re.compile("On each line.*woke api#dev"))
    expect(page.locator("#chart tr", has_text="api#dev").locator("td.made")).to_have_text("1")
    unread = lead.call("Whoami")["unread"]
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".thread .text")).to_have_text(["Where do you round?", "On each line."])
    assert lead.call("Whoami")["unread"] == unread > 0

    page.get_by_label("Speak into the call").fill("Use the API's figure.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".thread li").last).to_contain_text(re.compile("operator.*Use the API's figure."))
    assert "operator" in [entry["from"] for entry in lead.inbox()]
    assert ("operator", "Use the API's figure.") in [(e["from"], e["text"]) for e in dev.inbox()]
    page.keyboard.press("Escape")
    expect(page.locator(".opened")).to_have_count(0)
    expect(page.locator(".opener")).to_be_focused()

    page.keyboard.press("c")
    page.keyboard.type("web#leed")
    page.get_by_label("Your message").fill("Pause the deploy.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#sheet .error")).to_contain_text("Did you mean web#lead")
    page.get_by_role("combobox", name="To").fill("web#lead")
    page.get_by_role("button", name="Send").click()
    [sent] = until(lead.inbox)
    assert (sent["from"], sent["room"], sent["text"]) == ("operator", None, "Pause the deploy.")

    expect(page.locator("#sheet")).to_be_hidden()
    page.get_by_role("button", name="Write", exact=True).click()
    page.locator("#sheet").get_by_label("Room").select_option("main")
    page.get_by_label("Your message").fill("long " * 600)
    page.locator("#sheet").get_by_label("Summary").fill("In short.")
    page.get_by_role("button", name="Send").click()
    assert [(entry["room"], entry["tldr"]) for entry in until(dev.inbox)] == [("main", "In short.")]


def test_routine_folds_and_long_history_scrolls_both_ways_without_a_jump(lab, visit):
    desk = lab.machine()
    lead = desk.seat("web#lead")
    for n in range(400):
        lead.send("FACT", f"note {n}")
    for n in range(45):
        lead.send("FACT", f"heartbeat {n}", routine=True)
    page = visit(desk)
    fold = page.locator(".toggle-fold")
    expect(fold).to_contain_text("45 routine entries")
    fold.click()
    lead.send("FACT", "heartbeat 45", routine=True)
    expect(fold).to_contain_text("46 routine entries")
    page.get_by_role("button", name="Show earlier ones").click()
    expect(page.locator(".folded .text")).to_have_text([f"heartbeat {n}" for n in reversed(range(46))])
    fold.click()

    def scroll_to(step, is_there):
        def moved():
            page.evaluate("step => scrollBy(0, step)", step)
            shown = [int(text.split()[1]) for text in texts(page) if text.startswith("note")]
            assert shown == list(range(shown[0], shown[-1] - 1, -1)) and len(shown) < 300
            return is_there()

        until(moved)

    scroll_to(4000, lambda: "note 0" in texts(page))
    scroll_to(-4000, lambda: fold.count() and page.evaluate("scrollY") == 0)

    page.evaluate("scrollTo(0, 900)")
    before = row(page, "note 385").bounding_box()["y"]
    lead.send("FACT", "something new")
    expect(row(page, "something new")).to_be_attached()
    assert abs(row(page, "note 385").bounding_box()["y"] - before) <= 1

    page.keyboard.press("/")
    page.keyboard.type("HEARTBEAT 44")
    expect(page.locator("#rows .text")).to_have_text(["heartbeat 44"])
    page.get_by_role("button", name="Clear").click()
    expect(row(page, "something new")).to_be_visible()


def test_two_nodes_share_a_browser_and_a_phone_needs_no_sideways_scroll(lab, visit, browser):
    desk, other = lab.machine(), lab.machine("other")
    wide = desk.seat(f"{'p' * 60}#{'s' * 60}")
    wide.call("Focus", text="w" * 300)
    wide.send("QUESTION", "w" * 2000, to=["operator"])
    wide.fails("send", "FACT", "w" * 200, "--to", "n" * 60)
    hook(desk, "web#lead", "PermissionRequest")
    page, _ = visit(desk), visit(other)
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{page.url}?#proof=made-up")
    expect(page.locator("#waiting")).to_contain_text("web#lead is stuck on a permission dialog")
    for key, part in (("m", "#map"), ("n", "#strays"), ("w", ".need.ask"), ("f", ".row")):
        reach(page, key)
        expect(page.locator(part)).to_be_visible()
        assert not overflow(page)

    with browser.new_context() as stranger:
        (locked := stranger.new_page()).goto(page.url)
        expect(locked.locator("#locked")).to_be_visible()
        expect(locked.locator("body")).not_to_contain_text("web#lead")


SMALL_TARGETS = """(root) => [...root.querySelectorAll("a, button, input, select, textarea, summary")]
  .filter((each) => each.offsetParent && !each.closest(".text") && !each.matches(".card .brief"))
  .filter((each) => each.getBoundingClientRect().height < 43.5)
  .map((each) => each.outerHTML)"""


def is_fit(page, screen):
    assert barriers(page) == [] and not overflow(page)
    assert not re.search(r"(^|\s)--[a-z]|tldr", page.locator("body").inner_text())
    if screen.is_phone:
        assert page.locator("body").evaluate(SMALL_TARGETS) == []


@crossed
def test_the_demo_fills_every_view_and_each_is_accessible_and_fits(lab, visit, screen):
    machine = lab.machine(up=False)
    (temporary := machine.root / "tmp").mkdir()
    demo = machine.spawn("demo", "--open", "--json", env={"TMPDIR": str(temporary)})
    try:
        given = json.loads(demo.stdout.readline() or demo.stderr.read())
        page = visit(SimpleNamespace(call=lambda _: given))
        expect(page.locator(".row").first).to_be_in_viewport()
        expect(page.locator("article.need .label")).to_have_text(["Dialog", "Outage", "Ask", "Loop"])
        expect(row(page, "Which status does POST /orders give")).to_be_visible()
        parts = {"f": ".row .kind.call", "d": "#digest li", "t": ".composer", "b": ".card .commit-line"}
        if screen.is_phone:
            parts = {"w": ".need .verdicts", "m": "#diagram svg", "n": ".stray"} | parts
        for key, part in parts.items():
            reach(page, key)
            expect(page.locator(part).first).to_be_visible()
            is_fit(page, screen)
            page.keyboard.press("Escape")
        page.locator(".card .commit-line").click()
        for tab, part in (("Diff", ".patch"), ("Delivery", ".way"), ("Log", ".log span")):
            link(page, tab).click()
            expect(page.locator(part).first).to_be_visible()
            is_fit(page, screen)
        button(page, "Close").click()
        page.locator(".card .brief", has_text="Rehearse the backfill").click()
        button(page, "Preview backfill.sql").click()
        expect(page.locator(".preview .keyword").first).to_be_visible()
        is_fit(page, screen)
    finally:
        demo.terminate()
    assert demo.wait(120) == 0, demo.stderr.read()
    assert not list(temporary.iterdir())


def test_the_headings_count_what_is_too_much_to_list(lab, visit):
    desk = lab.machine("desk", send_budget=1, send_refill=1)
    dev, leads = desk.seat("api#dev"), [desk.seat(f"web#lead{number}") for number in range(3)]
    for number in range(105):
        dev.send("QUESTION", f"May I do step {number}?", to=["operator"])
    for lead in leads:
        for number in range(1 + 20):
            lead.send("REQUEST", f"Do step {number}.", to=[dev.name], queue_if_limited=True)
    page = visit(desk)
    expect(page).to_have_title("(105) tieline · desk")
    expect(page.locator("#waiting-title")).to_have_text("Waiting on you 105 105 asks")
    expect(page.locator("#strays .count")).to_have_text("60")
    page.locator("#waiting-more").click()
    expect(page.locator("#waiting-unlisted")).to_contain_text("5 newer asks")
    page.locator("#strays-more").click()
    expect(page.locator("#strays-unlisted")).to_contain_text("10 older messages")


@screens("chromium-phone", "firefox-desk")
def test_a_tab_that_slept_says_so_and_catches_up_with_nothing_missing_or_doubled(lab, visit):
    desk = lab.machine()
    lead = desk.seat("web#lead")
    lead.send("FACT", "before")
    page = visit(desk)
    expect(row(page, "before")).to_be_visible()
    page.evaluate("""() => {
      const [real, now] = [fetch, Date.now];
      const asleep = new Promise((resolve) => (window.wake = resolve));
      window.fetch = async (...request) => {
        if (request[0].endsWith("state")) Date.now = () => now() + 3_600_000;
        await asleep;
        return real(request[0], { ...request[1], signal: null });
      };
    }""")
    expect(page.locator("#link")).to_have_text("Catching up")
    expect(page.locator("#banner")).to_contain_text("What you see is as of")
    for n in range(30):
        lead.send("FACT", f"missed {n}")
    page.evaluate("wake()")
    expect(page.locator("#link")).to_have_text("Live")
    assert texts(page) == [*(f"missed {n}" for n in reversed(range(30))), "before"]


@paired
def test_every_view_has_an_address(lab, visit):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    lead.send("QUESTION", "Which port?", to=[dev.name])
    desk.seat("qa#e2e").send("QUESTION", "Which browser?", to=[dev.name])
    dev.send("FACT", "It builds.")
    page = visit(desk)
    page.get_by_label("Type").select_option("QUESTION")
    page.get_by_label("Seat", exact=True).select_option("web")
    expect(page.locator("#rows .text")).to_have_text(["Which port?"])
    link(opened(page, "Which port?"), "Delivery").click()
    page.reload()
    expect(page.locator("#sheet .way")).to_contain_text("api#dev")
    page.go_back()
    expect(page.locator("#sheet .this")).to_contain_text("Which port?")
    page.go_back()
    expect(page.locator("#sheet")).to_be_hidden()
    expect(page.get_by_label("Type")).to_have_value("QUESTION")
    page.go_back()
    expect(page.get_by_label("Seat", exact=True)).to_have_value("")
    expect(page.locator("#rows .text")).to_have_text(["Which browser?", "Which port?"])
    link(page, "Board").click()
    page.reload()
    expect(page.locator("#board")).to_contain_text("No task is open")

    page.goto(page.url.partition("#")[0] + "no/such/view")
    link(page, "Back to the page").click()
    expect(page.locator("#rows .row")).to_have_count(3)


@crossed
def test_what_needs_the_person_comes_first_and_what_cannot_be_acted_on_is_dismissed(lab, visit):
    desk, box, gone = lab.mesh("desk", "box", "gone")
    lead, far, _ = desk.seat("web#lead"), gone.seat("ci#job"), box.seat("api#dev")
    far.send("QUESTION", "May I go?", to=["operator"])
    until(lambda: lead.call("History")["entries"] and "api@box#dev" in lead.seats())
    gone.call("Leave")
    box.down()
    for n in range(15):
        asker = desk.seat(f"web#a{n}")
        if n < 5:
            asker.send("QUESTION", f"Step {n}?", to=["operator"])
    hook(desk, "web#z", "PermissionRequest")
    lead.send("REQUEST", "Rebuild.", to=["api@box#dev"])
    lead.fails("send", "FACT", "To nobody.", "--to", "web#nobody")
    page = visit(desk)
    reach(page, "w")
    expect(page.locator("#waiting-title")).to_contain_text("1 dialog, 1 outage, 6 asks")
    expect(page.locator("article.need .label")).to_have_text(["Dialog", "Outage", "Ask", "Ask", "Ask"])
    button(page.locator(".need", has_text="May I go?"), "Dismiss").click()
    expect(page.locator("#waiting-title")).to_contain_text("5 asks")
    reach(page, "m")
    expect(page.locator(".seat").first).to_contain_text(re.compile("web#z.*needs you"))
    reach(page, "n")
    button(page.locator(".stray", has_text="refused"), "Dismiss").click()
    expect(page.locator(".stray")).to_have_text([re.compile("unsent")])


def test_an_unnamed_seat_that_dies_is_shown_as_gone_with_what_it_last_did(lab, visit):
    desk, box = lab.mesh("desk", "box")
    session = Session(box, "first")
    session.hook("UserPromptSubmit", prompt="Mend the login")
    page = visit(desk)
    seat = page.locator(".seat", has_text="Mend the login")
    expect(seat).to_contain_text("busy")
    session.hook("SessionEnd")
    expect(seat).to_contain_text(re.compile("gone (just now|.* ago)"))
    seat.locator(".pick").click()
    expect(page.get_by_label("Seat", exact=True)).to_have_value(re.compile("@box#"))
    expect(page.locator("#flow")).to_contain_text("Nothing matches")
