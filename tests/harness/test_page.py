"""The person's words on the page wake a real harness. The browser runs in the sandbox too."""

import re

from playwright.sync_api import expect

from tests.browser.browsers import chromium
from tests.harness.model import Use
from tests.harness.programs import Claude


def test_a_task_from_the_page_wakes_claude_code_and_its_answer_ends_it(user):
    claude = Claude(user, "api").start()
    claude.turn("Get ready")
    claude.becomes(wakeable=True, activity="idle")

    def answer(request):
        task = re.search(r"REQUEST ([0-9a-f]{16}) from operator", request.news)[1]
        return Use("send", {"type": "ANSWER", "re": task, "text": "It is **8080**.", "outcome": "done"})

    with chromium(user.home, user.sandbox.enter) as browser:
        (page := browser.new_page()).set_default_timeout(60_000)
        page.goto(user.tieline("open", "--print")["url"])
        page.get_by_role("link", name="Board").click()
        page.get_by_role("button", name="New task").first.click()
        page.get_by_role("combobox", name="To").fill("api")
        page.get_by_label("The task").fill("Find the port.")
        bell, read, _ = claude.after(page.get_by_role("button", name="Send").click, Use("inbox"), answer)
        assert "Find the port" not in bell.news and "> Find the port." in read.news
        expect(page.locator("[data-column=done] .card")).to_contain_text("It is 8080.", timeout=60_000)
