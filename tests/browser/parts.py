"""Finding things on the page, as its tests do."""

from playwright.sync_api import expect


def row(page, text):
    return page.locator(".row").filter(has=page.locator(".text", has_text=text))


def texts(page):
    return page.locator("#rows .row .text").all_text_contents()


def card(page, column, text):
    return page.locator(f"[data-column={column}] .card", has_text=text)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def reach(page, key):
    """Goes to a panel by its key, at any width."""
    expect(page.locator("#sheet")).to_be_hidden()
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press(key)


def opened(page, text):
    """The sheet, once it shows the entry of that row."""
    row(page, text).locator(".opener").click()
    expect(page.locator("#sheet .this")).to_be_visible()
    return page.locator("#sheet")


def tab_to(page, target, most=30):
    """Presses Tab until the target has the focus."""
    expect(target).to_be_visible()
    for _ in range(most):
        if target.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"{most} presses of Tab did not reach {target}")


def press(page, target):
    tab_to(page, target)
    page.keyboard.press("Enter")


def lose_answers(page):
    """From now on the node gets what is sent, and the page never hears so. A reload ends it."""
    page.evaluate("""() => {
      const real = fetch;
      window.fetch = async (url, options) => {
        const response = await real(url, options);
        if (/send|reply|say/.test(url)) throw new TypeError("lost");
        return response;
      };
    }""")
