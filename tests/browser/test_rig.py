"""The checks that the other tests lean on can fail."""

from tests.browser.browsers import barriers, overflow, paired

FAULTY = """() => {
  const faint = Object.assign(document.createElement("p"), { id: "faint", textContent: "Faint" });
  Object.assign(faint.style, { color: "#222", background: "light-dark(#fff, #000)", width: "3000px" });
  document.body.prepend(faint);
}"""


@paired
def test_the_checkers_see_a_text_that_is_too_wide_and_too_faint_in_the_dark(lab, visit):
    page = visit(lab.machine())
    page.evaluate(FAULTY)
    [found] = [each for each in barriers(page) if "#faint" in each]
    assert found.startswith("dark: color-contrast")
    assert overflow(page) > 1000
