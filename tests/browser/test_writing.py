"""Writing as the operator: no word is lost, nothing arrives twice, and what the page says of it is true."""

import re

from playwright.sync_api import expect

from tests.browser.browsers import crossed, paired
from tests.browser.parts import button, lose_answers, opened, press, reach, row
from tests.support.machines import until

TO_THE_END = "(body) => body.scrollHeight - body.scrollTop - body.clientHeight"


@paired
def test_words_outlast_the_ask_that_they_answer(lab, visit):
    desk = lab.machine()
    dev = desk.seat("api#dev")
    asked = dev.send("QUESTION", "Drop it?", to=["operator"], choices=["Yes", "No"])["id"]
    page = visit(desk)
    expect(page).to_have_title(re.compile(r"\(1\)"))
    reach(page, "w")
    box = page.locator("#waiting textarea").first
    box.focus()
    page.keyboard.type("Only after ")
    dev.send("QUESTION", "Keep it?", replaces=asked, choices=["Keep", "Drop"])
    expect(page.locator("#waiting .change").first).to_contain_text("has replaced this")
    page.keyboard.type("the backup")
    expect(box).to_have_value("Only after the backup")

    page.reload()
    page.locator("#drafts .brief").click()
    expect(page.locator("#sheet textarea")).to_have_value("Only after the backup")
    expect(page.locator("#sheet .change")).to_contain_text("has replaced this")
    page.keyboard.press("Escape")
    page.locator("#drafts").get_by_role("button", name="Discard").click()
    expect(page.locator("#drafts")).to_be_hidden()
    reach(page, "w")
    press(page, button(page, "Keep"))
    assert [entry["text"] for entry in until(dev.inbox)] == ["Keep"]
    expect(page.locator("article.need")).to_have_count(0)
    expect(page.locator("#waiting")).to_be_focused()


@crossed
def test_a_call_is_followed_and_a_line_arrives_once_and_words_outlast_its_end(lab, visit):
    desk = lab.machine(send_budget=0, loop_limit=0)
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    waiter = dev.spawn("wait", "--once")
    until(lambda: lead.seats()[dev.name]["wakeable"])
    lead.call("Ring", to=dev.name, subject="Rounding", opening="Where do you round?")
    assert waiter.wait(60) == 0
    dev.call("Say", text="On each line.")
    page = visit(desk)
    sheet, body = opened(page, "Where do you round?"), page.locator("#sheet-body")
    for n in range(20):
        dev.call("Say", text=f"Line {n}.", progress=True)
    expect(sheet.locator(".thread li", has_text="Line 19.")).to_be_in_viewport()
    body.evaluate("(body) => (body.scrollTop = 20)")
    dev.call("Say", text="One more.", progress=True)
    expect(sheet).to_contain_text("One more.")
    assert body.evaluate("(body) => body.scrollTop") == 20 and body.evaluate(TO_THE_END) > 100

    lose_answers(page)
    sheet.locator("textarea").fill("Use the API's figure.")
    press(page, button(sheet, "Say"))
    expect(sheet.locator(".writer .error")).to_contain_text("Nothing you typed is lost")
    expect(button(sheet, "Say")).to_be_focused()
    page.reload()
    button(sheet, "Say").click()
    expect(sheet.locator("textarea")).to_have_value("")
    assert [entry["text"] for entry in dev.inbox() if entry["from"] == "operator"] == [
        "Use the API's figure."
    ]

    sheet.locator("textarea").focus()
    page.keyboard.type("And c")
    lead.call("Hangup", text="Agreed.")
    expect(sheet.locator(".change")).to_have_text("The call has ended. This goes to web#lead alone.")
    page.keyboard.type("heck the docs.")
    page.keyboard.press("Control+Enter")
    expect(sheet.locator(".thread li").last).to_contain_text(
        re.compile("operator → web#lead.*And check the docs")
    )


@paired
def test_a_draft_is_whole_is_its_addressees_alone_and_arrives_once(lab, visit):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    (file := desk.cwd / "notes é.txt").write_text("the notes")
    page, words = visit(desk), "long " * 600
    sheet = page.locator("#sheet")

    def write_to(seat):
        page.keyboard.press("Escape")
        reach(page, "m")
        page.get_by_label(f"Write to {seat.name}").click()

    write_to(dev)
    sheet.get_by_label("Type").select_option("QUESTION")
    sheet.get_by_label("Your message").fill(words)
    button(sheet, "Send").click()
    expect(sheet.locator(".error")).to_have_text(re.compile(r"it needs a summary\.$"))
    sheet.get_by_label("Summary").fill("In short?")
    sheet.locator("[type=file]").set_input_files(file)
    expect(sheet.locator(".chosen")).to_contain_text(file.name)
    lose_answers(page)
    button(sheet, "Send").click()
    expect(sheet.locator(".error")).to_contain_text("Nothing you typed is lost")
    write_to(lead)
    expect(sheet.get_by_label("Your message")).to_have_value("")
    page.reload()
    expect(sheet.get_by_label("Your message")).to_be_visible()
    write_to(dev)
    expect(sheet.get_by_label("Type")).to_have_value("QUESTION")
    expect(sheet.get_by_label("Summary")).to_have_value("In short?")
    expect(sheet.locator(".chosen")).to_contain_text(file.name)
    button(sheet, "Send").click()
    expect(sheet).to_be_hidden()
    [got] = dev.inbox(whole=True)
    assert (got["type"], got["tldr"], got["text"], got["copies"] > 1) == (
        "QUESTION",
        "In short?",
        words,
        False,
    )
    [saved] = dev.call("Save", id=got["id"], folder=str(desk.root / "saved"))["files"]
    assert (desk.root / "saved" / file.name).read_text() == "the notes" and saved.endswith(file.name)
    assert not (desk.root / "state/uploads").exists()


def test_one_true_sentence_follows_a_send_and_the_hints_are_true(lab, visit):
    desk, box, off = lab.mesh("desk", "box", "off")
    dev, _ = box.seat("api#dev"), off.seat("docs#writer")
    until(lambda: "docs@off#writer" in dev.seats())
    off.down()
    asking = dev.spawn("ask", "operator", "Ship it?")
    page = visit(box)
    page.get_by_label("Answer api#dev").fill("Ship it.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toast")).to_have_text("Sent to api#dev, which was waiting for it.")
    assert asking.wait(60) == 0

    expect(page.locator(".machine", has_text="docs")).to_contain_text("out of contact")
    for seat, told in (
        ("docs@off#writer", "Kept for docs@off#writer, until off can be reached."),
        ("api#dev", "Sent to api#dev, which cannot be woken, and sees it at its next turn."),
    ):
        page.get_by_label(f"Write to {seat}").click()
        expect(page.locator("#sheet .hint")).to_contain_text("and of every admin's")
        page.keyboard.type(f"In private, for {seat}.")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#toast")).to_have_text(told)
    expect(row(visit(desk), "In private, for api#dev.")).to_be_visible()


@crossed
def test_a_guests_page_has_its_rooms_alone_and_writes_in_them(lab, visit):
    desk, guest = lab.machine("desk", listen=True), lab.machine("guest")
    lead = desk.seat("web#lead")
    lead.call("Rooms", action="create", room="lobby")
    guest.run("join", desk.run("invite", "guest", "--guest", "--room", "lobby").stdout)
    lead.send("REQUEST", "Rotate the secret keys.", room="main")
    lead.send("REQUEST", "Review the **plan**.", room="lobby")
    page = visit(guest)
    expect(page.locator("#rows .text")).to_have_text(["Review the plan."])
    reach(page, "b")
    expect(page.locator(".card .brief")).to_have_text(["Review the plan."])
    assert "secret" not in page.content()
    reach(page, "c")
    expect(page.locator("#sheet").get_by_label("Room")).to_have_value("lobby")
    page.get_by_label("Your message").fill("It is sound.")
    button(page, "Send").click()
    assert [(entry["from"], entry["room"]) for entry in until(lead.inbox)] == [("operator@guest", "lobby")]
    expect(opened(visit(desk), "It is sound.")).to_contain_text("A guest's machine can read this: guest.")
