"""A generated file means what it did plus ours after `install`, and is the same after `uninstall`."""

import json
import shutil
import tempfile
import tomllib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.harness.homes import files, tieline, write
from tests.harness.test_jsonc import VALUES, WORDS, as_typed
from tieline.harness.install import jsonc

FILES = {
    "claude": (".claude.json", ".claude/settings.json"),
    "codex": (".codex/config.toml", ".codex/hooks.json"),
    "gemini": (".gemini/settings.json",),
    "opencode": (".config/opencode/opencode.json",),
    "pi": (".pi/agent/mcp.json",),
    "copilot": (".copilot/mcp-config.json", ".copilot/settings.json"),
    "qwen": (".qwen/settings.json",),
    "cursor": (".cursor/mcp.json", ".cursor/hooks.json"),
}

HANDLERS = st.sampled_from(["say done", "tieline inbox", "echo 'it", "my-tieline hook claude"]).map(
    lambda command: {"type": "command", "command": command}
)
GROUPS = st.fixed_dictionaries({"hooks": st.lists(HANDLERS, max_size=2)}, optional={"matcher": WORDS})
SERVERS = st.dictionaries(WORDS, st.fixed_dictionaries({"command": WORDS}), max_size=2)
MEMBERS = {
    "hooks": st.dictionaries(
        st.sampled_from(["Stop", "stop", "SessionStart", "Other"]), st.lists(GROUPS, max_size=2)
    ),
    "permissions": st.fixed_dictionaries({}, optional={"allow": st.lists(WORDS, max_size=2)}),
    "mcpServers": SERVERS,
    "mcp": SERVERS,
    "cost": st.sampled_from([float("nan"), float("inf"), 1.0, True]),
    "other": VALUES,
}
# Ways to have other servers, as what stands above the first header and the tables after it.
TOML_SERVERS = [
    ([], []),
    ([], ['[mcp_servers.a]\ncommand = "a"', '[ mcp_servers . "b.c" ] # note\nargs = [\n  "]", # note\n]']),
    ([], ["[mcp_servers]\na = { command = 'a' }\nb.command = 'b'", "[mcp_servers.c.env]\nK = '#'"]),
    ([], ["[mcp_servers]"]),
    (['mcp_servers.a.command = "a"', '"mcp_servers".b = {}'], []),
    (['mcp_servers = { a = { command = "a" } } # note'], []),
    (["mcp_servers = {}"], []),
]
TOML_KEYS = ["model = 'x'  # note", "cost = nan", "at = 1979-05-27T07:32:00Z", 'a."=" = 0x1F', "# note = ["]
TOML_KEYS += ['text = """\n[mcp_servers.tieline]\n\\"""""', "raw = '''\n# '' ]\n'''"]
TOML_TABLES = [
    "[features]\nx = true",
    "  [tui]\n\tx = [[1], [2]]",
    "[[skills.config]]",
    "[[skills.config]]\na = 1",
]
TOML_TABLES += ["# note\n[hooks.state.'/other:stop:0:0']\ntrusted_hash = 'h'"]


@st.composite
def json_text(draw):
    members = draw(st.permutations(sorted(MEMBERS)))[: draw(st.integers(0, len(MEMBERS)))]
    value = {name: draw(MEMBERS[name]) for name in members}
    laid_out = st.sampled_from([None, 2, "\t"]).map(lambda indent: json.dumps(value, indent=indent))
    return draw(
        as_typed(value) | laid_out if value else st.sampled_from(["", "\n", "// note", "{}", "{ }\n"])
    )


@st.composite
def toml_text(draw):
    keys, tables = draw(st.sampled_from(TOML_SERVERS))
    keys = keys + draw(st.lists(st.sampled_from(TOML_KEYS), unique=True))
    tables = tables + draw(st.lists(st.sampled_from(TOML_TABLES), unique=True))
    parts = [*draw(st.permutations(keys)), *draw(st.permutations(tables))]
    text = "".join(part + draw(st.sampled_from(["\n", "\n\n", "\n# note\n", " \n\n\n"])) for part in parts)
    return draw(st.sampled_from([text, text.rstrip()]))


@st.composite
def as_saved(draw, name):
    text = draw(toml_text() if name.endswith(".toml") else json_text())
    if draw(st.booleans()):
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    return draw(st.sampled_from(["", "", "\ufeff"])) + text


def meaning(name, text):
    """TOML is read by another parser than the one that `install` uses."""
    return (tomllib if name.endswith(".toml") else jsonc).loads(text.removeprefix("\ufeff"))


def joined(theirs, ours):
    if isinstance(theirs, dict):
        return theirs | {key: joined(theirs[key], ours[key]) if key in theirs else ours[key] for key in ours}
    return theirs + ours


def canonical(value):
    return json.dumps(value, sort_keys=True, default=str)


def tree(home):
    paths = (path for path in home.rglob("*") if ".tieline" not in path.parts)
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def lay_out(home, name, text, link):
    path, dotfiles = home / name, home / "dotfiles"
    if link == "folder" and not path.parent.exists():
        (dotfiles / path.parent.name).mkdir(parents=True)
        path.parent.parent.mkdir(exist_ok=True)
        path.parent.symlink_to(dotfiles / path.parent.name)
    elif link == "file":
        for folder in (dotfiles, path.parent):
            folder.mkdir(parents=True, exist_ok=True)
        path.symlink_to(dotfiles / path.name)
    write(home, {name: text})


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    home = tmp_path_factory.mktemp("empty")
    (home / "project").mkdir()
    tieline(home, "install", *FILES)
    return {name: meaning(name, files(home)[name]) for names in FILES.values() for name in names}


@pytest.mark.parametrize("harness", FILES)
@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_any_settings_file_gains_ours_and_gets_back_every_byte(ours, harness, data):
    theirs = {name: data.draw(as_saved(name)) for name in FILES[harness]}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "project").mkdir()
        for name, text in theirs.items():
            lay_out(home, name, text, data.draw(st.sampled_from(["", "", "file", "folder"])))
        before = tree(home)

        tieline(home, "install", harness)
        for name, text in theirs.items():
            now = (home / name).read_bytes().decode()
            assert canonical(meaning(name, now)) == canonical(joined(meaning(name, text), ours[name]))
            assert now.count(" note") == text.count(" note")
        installed = tree(home)
        tieline(home, "install", harness)
        assert tree(home) == installed
        tieline(home, "uninstall", harness)
        assert tree(home) == before

        # With no record of the install, as on another machine, the files still lose nothing of the user's.
        tieline(home, "install", harness)
        shutil.rmtree(home / ".tieline")
        tieline(home, "uninstall", harness)
        for name, text in theirs.items():
            now = (home / name).read_bytes().decode() if (home / name).exists() else ""
            left, had = filled(meaning(name, now)), filled(meaning(name, text))
            if name == ".cursor/hooks.json" and "hooks" in had:
                assert left.pop("version") == "1", "without it Cursor would ignore the user's own hooks"
            assert left == had and now.count(" note") == text.count(" note")


def filled(value):
    """Without empty tables and lists, as nothing then says whose they are."""
    if not isinstance(value, dict):
        return canonical(value) if value != [] else None
    return {key: inner for key in value if (inner := filled(value[key]))}
