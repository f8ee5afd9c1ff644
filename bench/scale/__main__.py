import argparse
import signal

from bench.scale import links
from tests.support.light import run_async
from tests.support.machines import Lab
from tests.support.postgres import postgres
from tieline_relay.sync.limits import HEARTBEAT

PARTS = ("sqlite", "postgres", "siblings")

parser = argparse.ArgumentParser("python -m bench.scale", description="What links and parcels cost a relay.")
parser.add_argument("--only", choices=PARTS, action="append", help="one part; may be repeated")
parser.add_argument("--links", type=int, default=1000, help="light devices on the relay")
parser.add_argument("--mesh-size", type=int, default=5, help="light devices in each of its meshes")
parser.add_argument(
    "--idle", type=float, default=HEARTBEAT + links.TICK, help="seconds; less misses the heartbeat"
)
options = parser.parse_args()
if not 2 <= options.mesh_size <= options.links:
    parser.error("give a mesh size from 2 to the number of links")

signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the lab ends what it started
for part in options.only or PARTS:
    with Lab() as lab:
        if part == "sqlite":
            run_async(links.measure(lab, options))
        else:
            with postgres() as server:
                run_async(links.measure(lab, options, server, processes=2 if part == "siblings" else 1))
