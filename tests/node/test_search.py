"""The word index in a node. tests/rules/test_words.py has what counts as a word."""

import asyncio
import hashlib

import pytest

from tests.support.bus import Bus
from tieline.services.entries import history
from tieline_proto import node_pb2 as api


def found(agent, words):
    seat = agent.act(lambda core, seat: seat)
    result = asyncio.run(agent.node.core.history.search(seat, api.SearchRequest(words=words)))
    return [entry.text for entry in result.entries]


def test_an_entry_is_found_by_words_in_any_script_and_by_its_id(desk):
    dev = desk.seat("api#dev")
    texts = {
        "移行": "決済サービスの移行は明日です",
        "lodz": "Łódź is down",
        "C++": "Port it to C++",
        "plan": "Plan C",
    }
    ids = {text: dev.send("FACT", text)["id"] for text in texts.values()}
    for words, text in texts.items():
        assert found(dev, words) == found(dev, ids[text]) == found(dev, ids[text][:8]) == [text]


def test_a_step_of_indexing_is_bounded_in_bytes(desk, monkeypatch):
    dev, steps, add = desk.seat("api#dev"), [], desk.ctx.tables.words.add
    for number in range(12):
        dev.send("FACT", f"n{number} " + "word " * (history._INDEX_BYTES // 15), tldr="Long.")
    monkeypatch.setattr(desk.ctx.tables.words, "add", lambda rows: (steps.append(len(rows)), add(rows)))
    assert len(found(dev, "n11")) == 1
    assert steps == [3, 3, 3, 3]


@pytest.mark.parametrize("in_bulk", [False, True])
def test_the_words_of_a_removed_entry_leave_the_files(tmp_path, in_bulk):
    (desk,) = Bus(path=str(tmp_path / "db")).nodes
    index, secrets = desk.ctx.tables.words, [hashlib.md5(b"%d" % n).hexdigest() for n in range(3_000)]
    for start in range(0, len(secrets), 100):  # Enough steps that segments are merged and pages freed.
        desk.do(index.add, [(n + 1, f"key {secrets[n]}") for n in range(start, start + 100)])
    gone = range(1, len(secrets), 15)
    if in_bulk:
        desk.do(index.remove_many, gone)
        asyncio.run(index.compact())
    else:
        desk.do(index.remove_many, [])  # It must not leave the quick way on.
        desk.do(lambda: [index.remove(seq) for seq in gone])
    desk.store.empty_log()
    on_disk = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    # The index leaves out what a term shares with the one before it.
    missing = [n + 1 for n, secret in enumerate(secrets) if secret[-16:].encode() not in on_disk]
    assert missing == list(gone)
    desk.store.run("INSERT INTO search (search) VALUES ('integrity-check')")
