"""The board and the digest: work is handed out, followed, stopped and handed on."""

import re

from playwright.sync_api import expect

from tests.browser.browsers import crossed, paired
from tests.browser.parts import button, card, link, press, reach, tab_to
from tests.oncall.boxes import Box
from tests.support.machines import until


@paired
def test_by_keyboard_a_task_goes_to_a_project_on_call_is_followed_read_followed_up_and_stopped(lab, visit):
    desk, machine = lab.mesh("desk", "box")
    box = Box(machine)
    try:
        desk.run("whoami", cwd=box.repo.clone(desk.root / "api").path)
        work = [["write", "tax.py", "rounded = True\n"], ["spend", 0.25], ["answer", "It rounds.", "done"]]
        box.will(
            tests=[["hold", "never"]],
            rounding=[["say", "I start."], ["write", "a", ""], ["hold", "go"], *work],
        )
        box.add("--for", "desk")
        page = visit(desk)
        page.on("dialog", lambda question: question.accept())
        sheet = page.locator("#sheet")
        reach(page, "b")
        press(page, link(page, "api@box"))
        page.keyboard.type("Mend the rounding.")
        expect(sheet.locator(".hint")).to_contain_text("on call")
        page.keyboard.press("Control+Enter")

        expect(card(page, "working", "Mend the rounding.")).to_contain_text("api@box#run-")
        page.keyboard.press("j")
        page.keyboard.press("Enter")
        press(page, link(sheet, "Log"))
        expect(sheet.locator(".log")).to_contain_text("I start.")
        box.release("go")
        expect(sheet.locator(".log")).to_contain_text("Write tax.py")
        expect(sheet.locator(".task-bar")).to_contain_text(re.compile("done.*0.25 USD"))
        press(page, link(sheet, "Diff"))
        expect(sheet.locator(".patch .added")).to_have_text(["+rounded = True"])

        press(page, link(sheet, "Follow up"))
        expect(sheet.get_by_label("Your follow-up")).to_be_focused()
        page.keyboard.type("Now add tests.")
        page.keyboard.press("Control+Enter")
        until(lambda: len(box.events("hold")) == 2, "the follow-up to be worked on")
        assert len({event["session"] for event in box.events("prompt")}) == 1
        expect(card(page, "done", "Mend the rounding.")).to_contain_text(
            re.compile("It rounds.*1 commit.*0.25 USD")
        )
        reach(page, "b")
        press(page, card(page, "working", "Now add tests.").locator(".brief"))
        expect(sheet.locator(".thread .kind")).to_have_text(["request", "answer", "request"])
        press(page, button(sheet, "Stop"))
        expect(card(page, "failed", "Now add tests.")).to_contain_text("stopped")
    finally:
        box.close()


@crossed
def test_the_board_has_every_machines_tasks_and_the_person_hands_one_on(lab, visit):
    desk, box = lab.mesh("desk", "box")
    lead, one, two = desk.seat("web#lead"), box.seat("api#one"), box.seat("api#two")
    until(lambda: "api@box#two" in lead.seats())
    (file := desk.cwd / "spec.md").write_text("# Spec")
    stuck = lead.send("REQUEST", "Add refunds.", to=["api@box#one"], attach=[str(file)])["id"]
    theirs = one.send("REQUEST", "Check the schema.", to=[two.name])["id"]
    page = visit(desk)
    page.on("dialog", lambda question: question.accept())
    sheet = page.locator("#sheet")
    reach(page, "b")
    expect(page.locator("[data-column=queued] .card")).to_have_count(2)
    two.call("Working", id=theirs, note="Half way.")
    expect(card(page, "working", "Check the schema.")).to_contain_text(re.compile("api@box#two.*Half way"))
    two.reply(theirs, "It is sound.", outcome="done")
    expect(card(page, "done", "Check the schema.")).to_contain_text("It is sound.")
    until(lambda: stuck in [entry["id"] for entry in one.inbox()])
    one.reply(stuck, "I lack the keys.", outcome="blocked")

    card(page, "blocked", "I lack the keys.").click()
    link(sheet, "Hand on").click()
    expect(sheet).to_contain_text("no longer to web#lead")
    sheet.get_by_role("combobox", name="To").fill("api@box#two")
    button(sheet, "Hand on").click()
    [task] = until(lambda: [entry for entry in two.inbox() if entry["from"] == "operator@desk"])
    assert "Add refunds." in task["text"] and "I lack the keys." in task["text"]
    assert [each["name"] for each in task["attachments"]] == ["spec.md"]
    assert lead.call("Status", id=stuck)["state"] == "withdrawn"
    assert any(f"handed your ask {stuck} on, as {task['id']}" in entry["text"] for entry in lead.inbox())
    expect(card(page, "working", "Add refunds.")).to_contain_text("operator → api@box#two")
    expect(page.locator(".card")).to_have_count(2)

    reach(page, "t")
    page.keyboard.type("api")
    tab_to(page, sheet.get_by_label("The task"))
    page.keyboard.type("Write the docs.")
    sheet.locator("[type=file]").set_input_files(file)
    expect(sheet.locator(".chosen")).to_contain_text("spec.md")
    button(sheet, "Send").click()
    page.locator(".card", has_text="Write the docs.").click()
    button(sheet, "Withdraw").click()
    expect(page.locator(".card", has_text="Write the docs.")).to_have_count(0)

    page.keyboard.press("Escape")
    reach(page, "d")
    expect(page.locator("#digest .good")).to_contain_text(re.compile("Finished 1.*Check the schema"))
    assert desk.call("Digest", peek=True)["finished"]["count"] == 1
    press(page, button(page, "Mark as read"))
    expect(page.locator("#toast")).to_have_text("The next digest starts here.")
    assert desk.call("Digest", peek=True)["finished"]["count"] == 0
