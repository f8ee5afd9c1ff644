"""The three ways in: launched by the node, typed by a person, and the trial that `oncall add` makes."""

import asyncio
import os
import tempfile
from collections.abc import Mapping

import filelock

from tieline import limits, processes
from tieline.errors import Conflict, Invalid
from tieline.harness import adapters
from tieline.harnesses import RUN_VARIABLE
from tieline.home import Home
from tieline.rules.runs import KEY_PREFIX, Step
from tieline.runner import environment, threads
from tieline.runner.faults import Failed, GaveUp, Limited
from tieline.runner.link import Link
from tieline.runner.log import Log
from tieline.runner.program import Json
from tieline.runner.run import Runner
from tieline.runner.session import Session
from tieline.runner.transcript import Transcript
from tieline_proto import node_pb2 as api

_SEATING = ("TIELINE_PROJECT", "TIELINE_SEAT", "TIELINE_ROOMS")


async def launched(home: Home, key: str, launch: int) -> None:
    """The lock and the launch's number each keep a run from having two runners at once."""
    os.makedirs(folder := home.run_folder(key), exist_ok=True)
    with filelock.FileLock(os.path.join(folder, "lock"), timeout=limits.RUN_START_TIME):
        link = Link(home, key, launch)
        try:
            orders = await link.report(Step.STARTED)
            if launch > 1:
                await threads.whole(lambda: processes.end(home, key))
            await Runner(link, orders, attended=False).serve()
        except Conflict:
            return  # A later launch has taken its place.


async def attended(home: Home, terms: api.Terms, variables: Mapping[str, str]) -> None:
    key = KEY_PREFIX + os.urandom(12).hex()
    link = Link(home, key, 1, {name: variables[name] for name in _SEATING if name in variables})
    orders = await link.report(Step.STARTED, terms=terms)
    os.makedirs(home.run_folder(key), exist_ok=True)
    runner = Runner(link, orders, attended=True)
    runner.log.note(f"This is seat {orders.seat}. Ctrl-C ends it.")
    try:
        await runner.serve()
    except (Failed, GaveUp, Limited) as fault:
        raise Invalid(str(fault)) from None


async def try_out(home: Home, terms: api.Terms) -> None:
    """Opens a session as a run would, with no prompt and no seat, so that what is amiss is named at once."""
    acp, key = adapters.acp_of(terms.agent), f"trial-{os.urandom(12).hex()}"
    session = Session(acp, terms, Transcript(acp, Log(os.devnull), api.Usage()))

    async def refuse(_: Json) -> Json:
        return {"outcome": {"outcome": "cancelled"}}

    with tempfile.TemporaryDirectory() as scratch:
        try:
            variables = environment.build(dict(terms.login), terms.env_file)
            variables |= {"TIELINE_HOME": home.path, RUN_VARIABLE: key}
            launch = acp.launch(variables, terms.folder, scratch, read_only=terms.read_only)
            await session.open(launch, terms.folder, variables, "", refuse)
            await session.check_login()
            await session.set_mode(read_only=terms.read_only)
        except Limited:
            pass  # It is installed and logged in.
        except (Failed, GaveUp) as fault:
            raise Invalid(str(fault)) from None
        finally:
            if session.program:
                await session.program.hang_up("")
            await asyncio.to_thread(processes.end, home, key)
