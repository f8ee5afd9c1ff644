"""Freezes what this version stores: `python -m tests.release.freeze tests/fixtures/vN/node`.

Run it once for each release that changes a format, into a new folder. The keys in it are throwaways.
"""

import asyncio
import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.mesh.nodes import Node, until
from tieline.doors.messages import to_json
from tieline_proto import node_pb2 as api

ADDRESS = "127.74.47.1:7447"  # The roster names it, so it is one that nothing else listens on.
DECADE = 3_650 * 86_400
CONFIG = {"desk": f'host = "desk"\nlisten = "{ADDRESS}"\nsend_budget = 40\n', "box": 'host = "box"\n'}


async def converse(desk, box, folder):
    box.seat(), desk.rooms("create", "ops"), desk.rooms("leave", "ops")
    await box.join(await desk.invite("box"), timeout=60)
    (folder / "notes.txt").write_text("An attached file.\n")
    asked = desk.send("Which port?", "app@box", type="QUESTION", request_id="first")
    await until(box.read)
    box.send("8080, café", "app@desk", type="ANSWER", re=asked.id, attach=[str(folder / "notes.txt")])
    with box.store.transaction():
        ring = api.RingRequest(to="app@desk", subject="ports", opening="One more thing.")
        box.core.calling.ring(box.seat(), ring)
        box.core.calling.hangup(box.seat(), api.SpeakRequest(text="Never mind."))
    await box.sync()
    await box.stop()
    desk.send("Written while box was off.", "app@box", type="REQUEST")
    return {
        "first": asked.id,
        "history": to_json(desk.core.history.latest(desk.seat(), api.HistoryRequest()))["entries"],
        "invite": await desk.invite("cloud", valid=DECADE),
        "recovery_key": await desk.recovery_key(),
    }


async def freeze(target, folder):
    desk, box = Node(folder / "desk", host="desk", listen=ADDRESS), Node(folder / "box", host="box")
    await desk.start(), await box.start()
    facts = await converse(desk, box, folder)
    await desk.stop()
    target.mkdir(parents=True)
    for name, config in CONFIG.items():
        (folder / name / "config.toml").write_text(config)
        shutil.make_archive(str(target / name), "gztar", folder / name, owner="root", group="root")
    (target / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(freeze(Path(sys.argv[1]), Path(scratch)))
