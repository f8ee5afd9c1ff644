"""The bare broker: NATS with JetStream on disk, alone or as two leaf nodes that reach a hub over TLS.

Each leaf has its own stream, and the reader's mirrors the writers'. So, as with tieline, a send needs only
the near machine, and a message is on both disks before it is handed over.
"""

import asyncio
import json
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import nats
from nats.js.api import ExternalStream, StreamSource

from bench import texts
from bench.ours import WRITERS
from tests.support.machines import free_port, until
from tieline_relay.net.tls import Certificate


class Server:
    def __init__(self, lab, program, syncs, name, config):
        self._lab, self._program, self.port = lab, program, free_port()
        self._folder = Path(tempfile.mkdtemp(dir=lab.root))
        if name != "hub":
            config["jetstream"] = {"store_dir": str(self._folder), "domain": name}
            config["jetstream"] |= {"sync_interval": "always"} if syncs else {}
        config |= {"server_name": name, "listen": f"127.0.0.1:{self.port}"}
        (self._folder / "nats.conf").write_text(json.dumps(config, indent=1))
        self.start()

    def start(self):
        self.process = self._lab.start(
            [self._program, "-c", self._folder / "nats.conf"],
            cwd=self._folder,
            env={"HOME": str(self._folder)},
            stderr=subprocess.DEVNULL,
        )
        until(self._listens, "nats-server")

    def _listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class Route:
    """As `ours.Route`."""

    def __init__(self, lab, program, shape, syncs):
        server = partial(Server, lab, program, syncs)
        self._runner, self._connections, self._woken = asyncio.Runner(), [], None
        self._stream = "mail" if shape == "local" else "mirror"
        if shape == "local":
            self._near = self._far = server("near", {})
        else:
            made, port, tls = Certificate.generate(), free_port(), {}
            for setting, content in (("cert_file", made.chain), ("key_file", made.key)):
                tls[setting] = str(lab.root / setting)
                Path(tls[setting]).write_bytes(content)
            self._hub = server("hub", {"leafnodes": {"listen": f"127.0.0.1:{port}", "tls": tls}})
            leaf = {"remotes": [{"url": f"tls://127.0.0.1:{port}", "tls": {"insecure": True}}]}
            self._near, self._far = (server(end, {"leafnodes": leaf}) for end in ("near", "far"))
        self._runner.run(self._set_up())

    def wake(self):
        return self._runner.run(self._wake())

    def write(self, count):
        async def work(writer):
            for _ in range(count // WRITERS):
                await writer.publish("mail", texts.text().encode())

        async def together():
            await asyncio.gather(*map(work, self._writers))

        self._runner.run(together())

    def flush(self):
        """A hub holds nothing."""

    def received(self):
        return self._runner.run(self._reader.stream_info(self._stream)).state.messages

    def stop_reader(self):
        """The server stays up: restarted, it would ask before its link is open, and then wait 40 s."""
        self._runner.run(self._reader.delete_stream("mirror"))

    def start_reader(self):
        self._runner.run(self._mirror())

    def kill_hub(self):
        self._hub.process.kill()
        self._hub.process.wait()

    def start_hub(self):
        self._hub.start()

    def close(self):
        for connection in self._connections:
            self._runner.run(connection.close())
        self._runner.close()

    async def _connect(self, server):
        self._connections.append(connection := await nats.connect(f"nats://127.0.0.1:{server.port}"))
        return connection.jetstream(timeout=60)

    async def _set_up(self):
        self._writers = [await self._connect(self._near) for _ in range(WRITERS)]
        self._reader = await self._connect(self._far)
        await self._writers[0].add_stream(name="mail", subjects=["mail"])
        if self._far is not self._near:
            # A mirror that finds no way to its source waits long before it tries again.
            while True:
                with suppress(nats.errors.Error):
                    await self._connections[-1].request("$JS.near.API.INFO", timeout=1)
                    break
                await asyncio.sleep(0.1)
            await self._mirror()

    async def _mirror(self):
        source = StreamSource("mail", external=ExternalStream(api="$JS.near.API"))
        await self._reader.add_stream(name="mirror", mirror=source)

    async def _wake(self):
        async def heard(message):
            self._woken.put_nowait((message, time.perf_counter()))

        if self._woken is None:
            self._woken = asyncio.Queue()
            await self._reader.subscribe("mail", stream=self._stream, durable="r", cb=heard, manual_ack=True)
        text, began = texts.text().encode(), time.perf_counter()
        await self._writers[0].publish("mail", text)
        message, at = await asyncio.wait_for(self._woken.get(), 60)
        assert message.data == text
        await message.ack_sync()
        return at - began
