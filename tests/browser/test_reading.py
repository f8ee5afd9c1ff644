"""Reading an entry: its Markdown, files, commits and conversation."""

import re
import struct
import zlib

from playwright.sync_api import expect

from tests.browser.browsers import crossed, overflow, paired
from tests.browser.parts import button, link, opened, press, reach, row
from tests.support.machines import until
from tests.support.relays import Relay
from tests.support.repos import Repo

REPORT = """## Result
It **works**: see `tax.py` and [the log](https://example.com/log).
![tracker](https://example.com/pixel.png) <img src=x onerror="window.hit=1"> [run](javascript:hit=1)

| case | cents |
|---|--:|
| half | 10 |

```python
def tax(cents):
    return "rounded"
```

```diff
-old
+new
```
"""


def png(width, height):
    """All red."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    head = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + b"\xff\0\0" * width) * height)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (head, pixels, b"IEND")))


@paired
def test_an_ask_and_its_answer_in_markdown_read_as_one_conversation(lab, visit):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    dev.reply(lead.send("QUESTION", "Does it round?", to=[dev.name])["id"], REPORT)
    page = visit(desk)
    expect(row(page, "Does it round?").locator(".last")).to_contain_text("api#dev Result It works")
    sheet = opened(page, "It works")
    expect(sheet.locator(".thread .kind")).to_have_text(["question", "answer"])
    for part, words in {
        "strong": ["works"],
        "td": ["half", "10"],
        ".keyword": ["def", "return"],
        "pre .removed": ["-old"],
        "pre .added": ["+new"],
        "a": ["https://example.com/log", "https://example.com/pixel.png"],
    }.items():
        expect(sheet.locator(f".text {part}")).to_have_text(words)
    expect(sheet).to_contain_text('<img src=x onerror="window.hit=1"> [run](javascript:hit=1)')
    assert not page.locator(".text img").count() and not overflow(page)

    word = sheet.locator("strong")
    end = {"x": word.bounding_box()["width"] - 1, "y": 8}
    word.drag_to(word, source_position={"x": 1, "y": 8}, target_position=end)
    assert page.evaluate("getSelection().toString()").strip() == "works"
    press(page, button(sheet, "Source"))
    expect(sheet.locator(".this .text")).to_contain_text("It **works**")
    expect(button(sheet, "Source")).to_be_focused()


@crossed
def test_files_that_came_through_a_relay_are_previewed_safely_and_downloaded(lab, visit, downloaded):
    desk, box = lab.machine("desk"), lab.machine("box")
    desk.call("Adopt", code=Relay(lab).code)
    box.call("Join", code=desk.call("Invite", host="box")["code"], timeout=60)
    dev, other = box.seat("api#dev"), box.seat("api#other")
    files = {
        "tax.py": b"\xef\xbb\xbfimport os\r\n",
        "shot.png": png(30, 20),
        "drawing.svg": b'<svg xmlns="http://www.w3.org/2000/svg" onload="window.hit=1"/>',
        "core.bin": bytes(range(256)) * 3000,
    }
    for name, content in files.items():
        (box.cwd / name).write_bytes(content)
    # It is for another seat, so the files come only when they are asked for.
    dev.send("FACT", "The evidence.", to=[other.name], attach=[str(box.cwd / name) for name in files])
    page = visit(desk)
    expect(page.locator(".machine", has_text="box")).to_contain_text("via carrier")
    sheet = opened(page, "The evidence.")
    for name in files:
        press(page, button(sheet, f"Preview {name}"))
    shown = sheet.locator(".preview")
    expect(shown).to_have_text(["import os", "", re.compile("^<svg"), re.compile("Download it")])
    expect(shown.first.locator(".keyword")).to_have_text("import")
    pixel = "(canvas) => [canvas.width, ...canvas.getContext('2d').getImageData(0, 0, 1, 1).data]"
    assert sheet.locator("canvas").evaluate(pixel) == [30, 255, 0, 0, 255]
    assert downloaded(button(sheet, "Download core.bin"), "core.bin") == files["core.bin"]
    assert page.evaluate("window.hit") is None


@paired
def test_commits_show_their_files_and_diff_and_no_repository_is_touched(lab, visit):
    desk, box = lab.mesh("desk", "box")
    theirs = Repo.new(box.root / "api")
    theirs.commit("Add tax", {"tax.py": "a = 1\nb = 2\n"})
    ours = theirs.clone(desk.root / "api")
    desk.run("whoami", cwd=ours.path)
    theirs.git("switch", "--create", "work")
    theirs.commit("Round <b>up</b>", {"tax.py": "a = 1\nb = 3\n", "logo.png": png(1, 1)})
    before = sorted(ours.path.rglob("*"))
    box.seat("api#dev").send("FACT", "Mended.", to=["operator@desk"], branch="", folder=str(theirs))
    page = visit(desk)
    expect(row(page, "Mended.")).to_contain_text("1 commit, 2 files +1 −1")  # noqa: RUF001
    sheet = opened(page, "Mended.")
    expect(sheet.locator(".commits li")).to_have_text(["Round <b>up</b>", "tax.py +1 -1", "logo.png binary"])
    press(page, link(sheet, "Read the diff"))
    expect(sheet.locator(".patch > div")).to_have_text(["@@ -1,2 +1,2 @@", "a = 1", "-b = 2", "+b = 3"])
    expect(sheet.locator(".change-set", has_text="logo.png")).to_contain_text("It is binary")
    assert sorted(ours.path.rglob("*")) == before


@crossed
def test_a_word_deep_in_the_largest_entry_is_found_in_its_context_and_the_entry_is_shown_whole(lab, visit):
    desk = lab.machine()
    steps = [f"Step {n} of the **long** run went as planned, with nothing to say." for n in range(3800)]
    steps[3000] = "Then the Łódź mirror failed."
    whole = "\n\n".join([*steps, "The end."])
    assert 245_000 < len(whole.encode()) <= 256 * 1024
    desk.seat("web#lead").send("FACT", whole, tldr="A long run.")
    page = visit(desk)
    reach(page, "/")
    page.keyboard.type("lodz")
    expect(page.locator(".row mark")).to_have_text("Łódź")
    expect(page.locator(".row .text")).to_contain_text("Then the Łódź mirror failed.")
    sheet = opened(page, "mirror")
    expect(sheet.locator(".text > p")).to_have_count(len(steps) + 1)
    expect(sheet.locator(".text > p").last).to_have_text("The end.")


@paired
def test_nobody_answers_what_they_cannot_see(lab, visit):
    desk = lab.machine()
    dev = desk.seat("api#dev")
    (file := desk.cwd / "plan.sql").write_text("DROP TABLE orders;")
    lines = "\n".join([*(f"Harmless step {n}." for n in range(7)), "Then I drop every table."])
    dev.send("QUESTION", lines, to=["operator"], attach=[str(file)])
    dev.send("QUESTION", "Harmless. " * 300 + "And wipe the disk?", to=["operator"], tldr="Harmless?")
    page = visit(desk)
    reach(page, "w")
    short, long = page.locator(".need.ask").first, page.locator(".need.ask").last
    expect(short).to_contain_text(re.compile("drop every table.*plan.sql", re.DOTALL))
    assert short.locator(".text").evaluate("(text) => text.scrollHeight <= text.clientHeight + 1")
    expect(long.locator("textarea")).to_have_count(0)
    link(long, "Read all of it, and answer").click()
    expect(page.locator("#sheet .text")).to_contain_text("And wipe the disk?")
    page.locator("#sheet").get_by_label("Answer api#dev").fill("No.")
    page.keyboard.press("Control+Enter")
    assert [entry["text"] for entry in until(dev.inbox)] == ["No."]
