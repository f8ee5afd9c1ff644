"""A node from its start to its end."""

import asyncio
import gc
import json
import logging
import os
import resource
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress
from logging.handlers import RotatingFileHandler
from typing import Any

import uvloop

from tieline import launch, settings
from tieline.daemon import assembly, listeners, timers
from tieline.doors import messages, methods, text
from tieline.doors.node import Node
from tieline.errors import Unavailable
from tieline.home import Home
from tieline.services.context import Context
from tieline.services.mesh.mesh import Mesh
from tieline.services.oncall.supervisor import Supervisor
from tieline.services.upkeep import folder
from tieline.store import steps
from tieline_proto.node_pb2 import UpRequest

_LOG_BYTES = 5 * 1024 * 1024
_OPEN_FILES = 10_240  # Each waiting client holds one.
_YOUNG_OBJECTS = 5_000  # Between two collections. At Python's 700, one falls into most requests.

log = logging.getLogger(__name__)


def run(home: Home, request: dict[str, Any] | None, *, as_json: bool) -> None:
    """`request` is given only in the foreground."""
    logging.basicConfig(
        handlers=[RotatingFileHandler(home.log, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")],
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
    )
    logging.raiseExceptions = False
    logging.getLogger("tieline").setLevel(logging.INFO)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))
    uvloop.run(_live(home, request, as_json))


async def _live(home: Home, request: dict[str, Any] | None, as_json: bool) -> None:
    hold = folder.Hold(home)
    async with AsyncExitStack() as stack, AsyncExitStack() as doors:
        node, port = await _assemble(home, stack)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, node.machine.stopping.set)
        info = request and await node.machine.up(messages.from_json(request, UpRequest()))
        await listeners.open_doors(node, port, doors)
        stack.push_async_callback(node.notifier.close)
        stack.enter_context(timers.running(node, hold))
        supervisor = Supervisor(home, node.core.ctx, node.core.on_call.dispatch)
        stack.callback(asyncio.create_task(supervisor.serve()).cancel)
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        log.info("started as process %d, version %s", os.getpid(), node.machine.build)
        if info:
            print(
                json.dumps(messages.to_json(info)) if as_json else methods.render("Up", info, text.SHELL),
                flush=True,
            )
        else:
            with suppress(BrokenPipeError):  # The client that started it may have given up.
                os.write(sys.stdout.fileno(), f"{launch.READY}\n".encode())
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        await node.machine.stopping.wait()
        log.info("stopping")
        if hold.is_lost():
            # Closing a socket unlinks its path, which may be another node's by now.
            left_open = doors.pop_all()  # noqa: F841
            await stack.aclose()
            os._exit(0)


async def _assemble(home: Home, stack: AsyncExitStack) -> tuple[Node, socket.socket | None]:
    chosen = settings.load(home.config, os.environ)
    ctx = Context(folder.open_store(home), chosen)
    stack.callback(ctx.store.close)
    core = assembly.core(ctx)
    ctx.peers = mesh = Mesh(home, core.mailroom)
    stack.push_async_callback(core.waves.close)
    with suppress(Unavailable):  # Before any link could send what a crash left of a withdrawn file.
        await steps.write(ctx.store, core.asks.erasing.sweep)
    await mesh.start()
    stack.push_async_callback(mesh.close)
    listener, port = listeners.bind_port(home, ctx)
    return assembly.node(home, core, mesh, port, os.environ), listener
