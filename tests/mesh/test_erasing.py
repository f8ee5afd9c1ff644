"""Taking back words and files, and getting a file that was meant for another."""

import asyncio
import os
from pathlib import Path

import pytest

from tests.mesh.nodes import story, until
from tieline.errors import Forbidden, NotFound
from tieline_proto import node_pb2 as api

SECRET = "zebraquartz"
FILE = b"the-file-holds-" + b"okapiwaltz" * 40_000


def on_disk(node, *needles):
    files = [file for file in Path(node.home.path).iterdir() if file.name.startswith("tieline.db")]
    return [needle for needle in needles if any(needle in file.read_bytes() for file in files)]


def attached(node, data=FILE):
    (file := Path(node.home.path).with_suffix(".attached")).write_bytes(data)
    return [str(file)]


def withdraw(node, sent, seat="agent", **how):
    core = node.core
    with node.store.transaction():
        writer = core.seats.operator() if seat == "operator" else node.seat(seat)
        core.asks.withdraw(writer, core.ctx.tables.entries.get(sent.id), **how)


async def found(node, words):
    return (await node.core.history.search(node.seat(), api.SearchRequest(words=words))).entries


async def saved(node, sent):
    filed = await until(lambda: node.core.ctx.tables.entries.get(sent.id))
    await node.core.wants.complete(filed)
    (path,) = node.core.attachments.save(node.core.entries.body(filed), node.home.file("saved"))
    return Path(path).read_bytes()


@story
async def test_what_is_withdrawn_before_it_leaves_goes_as_a_tombstone(nodes):
    desk, box = await nodes.star("desk", "box")
    await box.stop()
    sent = desk.send(f"Use {SECRET}.", "app@box", type="REQUEST", tldr=SECRET, attach=attached(desk))
    withdraw(desk, sent)
    await box.start()
    cloud = await nodes.invited(desk, "cloud")
    for node in (box, cloud):
        await node.sync()
        assert node.core.ctx.tables.entries.get(sent.id).state == "withdrawn"
        assert not await found(node, SECRET) and not on_disk(node, SECRET.encode(), b"okapiwaltz")
    assert [(entry.state, entry.wakes) for entry in box.read()] == [("withdrawn", False)]
    assert [entry.id for entry in await found(desk, SECRET)] == [sent.id]


@story
async def test_an_erased_entry_leaves_every_machines_files_and_status_says_which_confirmed(nodes):
    desk, box, cloud = await nodes.star("desk", "box", "cloud")
    sent = desk.send(f"The key is {SECRET}. " + "Padding. " * 200, attach=attached(desk))
    for node in (box, cloud, desk):
        assert await saved(node, sent) == FILE and await found(node, SECRET)
        with node.store.transaction():  # A read is remembered, for a retry.
            seat, asked = node.seat(), api.InboxRequest()
            node.core.replays.once(
                seat, "key", "Inbox", asked, api.Entries, lambda n=node: api.Entries(entries=n.read())
            )
    await cloud.stop()
    withdraw(desk, sent, "operator", erase=True)

    def erasure():
        report = desk.core.status.of(desk.seat(), sent.id).erasure
        return sorted(report.confirmed), list(report.unconfirmed)

    await until(lambda: erasure() == (["box", "desk"], ["cloud"]))
    await cloud.start()
    await until(lambda: erasure() == (["box", "cloud", "desk"], []))
    for node in (desk, box, cloud):
        assert not on_disk(node, SECRET.encode(), b"okapiwaltz") and not await found(node, SECRET)


@story
async def test_only_its_writer_and_the_person_at_its_machine_erase_an_entry(nodes):
    desk, box = await nodes.star("desk", "box")
    sent = desk.send("Mine.")
    await until(box.read)
    for node, seat in ((desk, "other"), (box, "agent"), (box, "operator")):
        with pytest.raises(Forbidden):
            withdraw(node, sent, seat, erase=True)


@story
async def test_erasing_one_entry_leaves_another_with_the_same_file_whole(nodes):
    desk, box = await nodes.star("desk", "box")
    first, second = (desk.send(text, "app@box", attach=attached(desk)) for text in ("One.", "Two."))
    await desk.sync()
    withdraw(desk, first, erase=True)
    await desk.sync()
    assert await saved(box, second) == FILE


@story
async def test_whoever_can_read_an_entry_gets_its_file(nodes):
    desk, box = await nodes.star("desk", "box")
    data = os.urandom(600_000)
    for_box = desk.send("For box.", "app@box", attach=attached(desk, data))
    for_all = desk.send("For all.", attach=attached(desk))
    cloud = await nodes.invited(desk, "cloud")
    assert await saved(cloud, for_all) == FILE
    assert not on_disk(cloud, data[:200]) and await saved(cloud, for_box) == data == await saved(box, for_box)


@story
async def test_a_reader_is_told_that_a_file_can_no_longer_be_had(nodes):
    desk, _, cloud = await nodes.star("desk", "box", "cloud")
    sent = desk.send("For box.", "app@box", attach=attached(desk))
    await desk.sync()
    withdraw(desk, sent)
    with pytest.raises(NotFound, match="no longer supply"):
        await asyncio.wait_for(saved(cloud, sent), 30)
