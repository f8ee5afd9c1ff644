"""A route over the system's ssh, which runs `tieline tunnel` on the far machine.

SSH gives the stream what TLS gives any other, and needs no port forwarding. Each dial starts its own ssh,
so the redial that follows a dead link also brings back a dead tunnel.
"""

import asyncio
import os
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import IO

import grpc

from tieline_relay.errors import Unreachable
from tieline_relay.net.dial import CHANNEL_OPTIONS
from tieline_relay.ssh_command import ssh_command


@dataclass
class Tunnel:
    address: str  # ssh://user@box
    program: str  # how the far shell runs tieline
    agent: str  # the ssh-agent socket of the user's terminal, which the node may not have inherited
    _shared = True  # whether the next dial uses the user's ControlMaster

    @asynccontextmanager
    async def channel(self) -> AsyncIterator[grpc.aio.Channel]:
        with (
            tempfile.TemporaryDirectory(prefix="tieline-", dir="/tmp") as folder,  # a socket's path is short
            tempfile.TemporaryFile() as complaints,
            socket.socket(socket.AF_UNIX) as door,
        ):
            door.bind(f"{folder}/ssh")
            door.listen(1)
            door.setblocking(False)
            options = [*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0)]
            async with grpc.aio.insecure_channel(f"unix:{folder}/ssh", options) as channel:
                channel.get_state(try_to_connect=True)
                connection, _ = await asyncio.get_running_loop().sock_accept(door)
                shared, self._shared = self._shared, True
                with connection:
                    ssh = await self._start(connection, complaints, shared)
                try:
                    yield channel
                except (TimeoutError, asyncio.CancelledError):
                    # A master whose own connection is dead takes the session, and then says nothing.
                    self._shared = not shared
                    raise
                except Unreachable as error:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(ssh.wait(), 1)
                    complaints.seek(0)
                    said = complaints.read(4096).decode(errors="replace").strip().rpartition("\n")[2]
                    raise Unreachable("".join(filter(str.isprintable, said)) or str(error)) from error
                finally:
                    with suppress(ProcessLookupError):
                        ssh.kill()
                    await ssh.wait()

    async def _start(
        self, connection: socket.socket, complaints: IO[bytes], shared: bool
    ) -> asyncio.subprocess.Process:
        connection.setblocking(True)
        agent = {"SSH_AUTH_SOCK": self.agent} if os.path.exists(self.agent) else {}
        try:
            return await asyncio.create_subprocess_exec(
                *ssh_command(self.address, self.program, "tunnel", prompts=False, shared=shared),
                stdin=connection.fileno(),
                stdout=connection.fileno(),
                stderr=complaints.fileno(),
                env=os.environ | agent,
            )
        except OSError as error:
            raise Unreachable(f"ssh cannot be run: {error.strerror}") from error
