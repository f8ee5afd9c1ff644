"""Writes this version's relay fixtures: `python -m tests.relay.freeze tests/fixtures/vN/relay`.

A released version's fixtures are never written again.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.relay.meshes_contract import met
from tests.support.light import crowd, run_async, until
from tests.support.machines import Lab
from tests.support.postgres import postgres, program
from tests.support.relays import Relay

TEXT = "A parcel that waited through an upgrade."


async def leave_a_parcel(relay, recipient_file):
    async with crowd() as devices:
        here, away = await met(devices, relay.code)
        here.send(TEXT.encode())
        await until(lambda: here.progress(away, 1) == "carried")
    assert relay.stop() == 0
    recipient = {
        "about": "Throwaway keys, generated for this fixture and used nowhere else.",
        "mesh": away.mesh,
        "secret": away.hub.keys.secret.hex(),
        "records": [record.SerializeToString().hex() for record in away.hub.roster.records.values()],
        "text": TEXT,
    }
    recipient_file.write_text(json.dumps(recipient, indent=1) + "\n")


def main(folder):
    (folder / "folder").mkdir(parents=True)
    with Lab() as lab, postgres() as server:
        relay = Relay(lab)
        run_async(leave_a_parcel(relay, folder / "folder-recipient.json"))
        for name in ("relay.db", "spool.db"):
            shutil.copyfile(relay.machine.root / "state/relay" / name, folder / "folder" / name)

        run_async(leave_a_parcel(Relay(lab, database=server.url()), folder / "postgres-recipient.json"))
        dump = [program("pg_dump"), "--inserts", "--no-owner", "--schema=tieline", server.url()]
        lines = subprocess.run(dump, check=True, capture_output=True, text=True, env={}).stdout.splitlines()
        statements = [line for line in lines if line and not line.startswith(("--", "\\", "SET "))]
        heading = "-- The keys in here are throwaways, generated for this fixture and used nowhere else."
        (folder / "postgres.sql").write_text("\n".join([heading, *statements, ""]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
