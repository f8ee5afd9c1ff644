"""A node with mail, a call and two peers, to which a case does things. Then every view of it is read."""

from contextlib import asynccontextmanager

from tests.fuzz.choices import resolved
from tests.fuzz.rounds import on_a_loop
from tests.fuzz.scene import staged
from tests.fuzz.watch import assert_harmless
from tests.support.bus import START, Bus
from tieline import local
from tieline.doors import text
from tieline.doors.text import entries as words
from tieline.services.journal import entry_id
from tieline.services.mail.filing import Arrival
from tieline.services.mesh.replication.intake import SetAside
from tieline_proto.events_pb2 import Event, Presence

NOW = START
# The last two are those of the entries that a case sends with these salts.
IDS = ("$mine", "$theirs", "$call", entry_id("box", "1"), entry_id("box", "2"))
ROUND = 400


def stage():
    return on_a_loop(_office())


@asynccontextmanager
async def _office():
    bus = Bus("desk", "box", "guest")
    desk, box, guest = bus.nodes
    guest.terms = {"role": "guest", "rooms": {"main"}}
    async with staged(desk.core) as scene:
        lead, dev = desk.seat("web#lead", cwd=scene.folder), box.seat("api#dev")
        desk.seat("web#other", cwd=scene.folder)
        desk.hear(box)
        box.hear(desk)
        scene.known = {
            "$mine": lead.send("QUESTION", "Which port?", "api@box#dev")["id"],
            "$theirs": dev.send("REQUEST", "Review it.", "web@desk#lead")["id"],
            "$call": dev.call("web@desk#lead")["id"],
            "$token": f"Bearer {desk.core.seats.get(lead.name).token}",
        }
        desk.receive(box, box.unsent(desk))

        async def play(steps):
            for kind, *step in steps:
                await _STEPS[kind](scene, *step)
            return True

        yield play
        await _read_everything(scene)
        bus.advance(10_000)
        # Whatever it was told, what this node sends must be fit for an honest peer.
        box.receive(desk, desk.unsent(box))
    for node in bus.nodes:
        node.store.close()


async def _event(scene, device, fields, arrival):
    event = Event(**resolved(fields, scene.known))
    event.salt = event.salt or f"s{scene.core.ctx.tables.journal.head()}"
    event.id = event.id or entry_id(device, event.salt)
    with scene.core.ctx.store.transaction(), scene.core.mailroom.intake.batch(device, behind=False):
        try:
            scene.core.mailroom.intake.apply(event, Arrival(device, **arrival))
        except SetAside as reason:
            assert str(reason).isprintable()
    if filed := scene.core.ctx.tables.entries.get(event.id):
        view = scene.core.status.views.entry(scene.core.seats.operator(), filed)
        assert_harmless(words.entry(view, text.SHELL))


async def _card(scene, device, fields):
    with scene.core.ctx.store.transaction():
        scene.core.mailroom.intake.hear(device, Presence(**fields))


async def _post(scene, path, body, variables, headers):
    process = scene.process(**variables)
    await scene.post(path, body, {local.PROCESS_HEADER: process, "x-tieline-text": "1"} | headers)


async def _read_everything(scene):
    scene.node.machine.stopping.clear()  # After a `Down`, streams would end before their first line.
    for method in "Whoami", "Pending", "Calls", "Rooms":
        await scene.call(method)
    for method in "Pending", "Stats", "Log":
        assert await scene.call(method, "operator")
    assert await scene.call("Agents", "operator", all=True)
    await scene.call("Focus", files=["a.py"])
    await scene.call("History", "operator")
    await scene.call("Inbox")
    for entry in scene.core.ctx.store.column("SELECT id FROM entries ORDER BY seq DESC LIMIT 4"):
        await scene.call("Status", "operator", id=entry)
        await scene.call("Save", id=entry, folder=scene.folder)
        await scene.call("Reply", re=entry, text="It is 7447.")
    await scene.call("Status", id="$mine")
    await scene.call("Say", text="Still there?")


_STEPS = {"event": _event, "card": _card, "post": _post}
