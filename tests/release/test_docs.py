import argparse
import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import need
from tieline.cli import commands, parser
from tieline.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("certs-example/*.md"),
    *ROOT.glob("node/**/*.md"),
]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def flags_of(command):
    parser.fill(built := argparse.ArgumentParser(), commands.find(command))
    return {flag for action in built._actions for flag in action.option_strings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_and_flags_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
    typed = re.findall(r"`tieline ([a-z][^`]*)`", page.read_text())
    typed += re.findall(r"(?:^|[ (])tieline ([a-z][^\n#&|)]*)", "\n".join(blocks(page, "sh")), re.MULTILINE)
    for line in typed:
        name, *words = line.partition(" -- ")[0].split()
        assert commands.find(name), line
        flags = re.findall(r"--[a-z-]+", " ".join(words))
        assert all(flag in flags_of(name) for flag in flags), line


def test_every_setting_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [field.name for field in dataclasses.fields(Settings) if f"`{field.name}`" not in reference] == []


def test_the_api_pages_examples_run(lab):
    need("curl")
    desk, page = lab.machine(), ROOT / "docs" / "api.md"
    options = {"env": desk.env, "cwd": desk.cwd, "capture_output": True, "text": True, "check": True}
    assert subprocess.run([sys.executable, "-c", *blocks(page, "python")], **options).stdout == "answered\n"
    printed = subprocess.run(["sh", "-ec", "".join(blocks(page, "sh"))], **options).stdout
    assert '"wakes":["api#dev"]' in printed and '"remaining":0' in printed
