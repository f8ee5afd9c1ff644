from playwright.sync_api import expect

from tests.browser.browsers import paired
from tests.browser.parts import button, press, reach
from tests.oncall.boxes import Box
from tests.support.machines import until

COMMAND = "touch allowed '<img src=x onerror=window.hit=1>'"


@paired
def test_a_dialog_shows_its_whole_input_and_the_keyboard_answers_it(lab, visit):
    box = Box(lab.machine())
    try:
        box.will(task=[["run", "touch refused"], ["run", COMMAND], ["hold", "for ever"]])
        box.add()
        page = visit(box.machine)
        task = box.machine.seat("web#lead").send("REQUEST", "A task", to=["api"])["id"]
        reach(page, "w")
        for shown, verdict in [("touch refused", "Deny"), (COMMAND, "Approve")]:
            expect(page.locator("article.need")).to_contain_text([shown])
            expect(page.locator("article.need")).to_have_count(1)
            expect(page.locator("#waiting")).to_be_focused()
            press(page, button(page, verdict))
        until(lambda: box.events("hold"), "the agent to go on")
        expect(page.locator("#waiting")).to_have_text("Nothing is waiting on you")
        made = {file.name for file in (box.machine.root / box.run(task)["worktree"]).iterdir()}
        assert "allowed" in made and "refused" not in made and not page.evaluate("window.hit")
    finally:
        box.close()
