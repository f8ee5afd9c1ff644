import argparse
import dataclasses
import re

import pytest

from tests.release.pages import ROOT, blocks
from tieline.cli import commands, usage
from tieline.doors.mcp.tools import TOOLS
from tieline.settings import Settings

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("certs-example/*.md"),
    *ROOT.glob("node/**/*.md"),
]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def flags_of(command):
    usage.fill(built := argparse.ArgumentParser(), commands.find(command))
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


def test_the_table_of_mcp_tools_has_every_argument():
    table = (ROOT / "docs/harnesses.md").read_text().partition("## MCP tools")[2]
    rows = re.findall(r"^\| `(\w+)` \| ([^|]*) \|", table, re.MULTILINE)
    listed = {name: set(re.findall(r"\w+", arguments)) for name, arguments in rows}
    assert listed == {name: set(tool.arguments) for name, tool in TOOLS.items()}
