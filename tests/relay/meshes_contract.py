"""What a relay does for many meshes, whatever its storage. A subclass gives it a `relay` fixture."""

import os

import pytest

from tests.support.light import link, until, with_crowd
from tieline_relay.errors import Refused
from tieline_relay.net import handshake
from tieline_relay.net.wire import TurnedAway

CHUNK = 300 << 10


async def met(crowd, code):
    """Two devices that have both linked once, the second of which is now away."""
    here, away = await crowd.mesh(code, 2)
    await link(here, away)
    await away.hang_up()
    await until(lambda: here.hub.exchange.peer(away.id, 0).path)
    return here, away


class MeshesContract:
    @with_crowd
    async def test_what_it_said_it_holds_outlasts_a_kill_and_it_cannot_read_it(self, relay, crowd):
        here, away = await met(crowd, relay.code)
        sent = here.send(b"a secret between two")
        await until(lambda: here.progress(away, sent) == "carried")
        await here.hang_up()
        relay.kill()
        kept = b"".join(path.read_bytes() for path in self.files(relay) if path.is_file())
        assert here.id.encode() in kept and b"a secret" not in kept
        relay.start()
        assert "code" not in relay.first
        await link(away)
        assert away.got == [b"a secret between two"]

    @with_crowd
    async def test_each_mesh_has_its_own_code_and_quota_and_sees_no_other(self, relay, crowd):
        small, small_away = await met(crowd, relay.manage("--new-code", "--quota", "1 MiB")["code"])
        large, large_away = await met(crowd, relay.code)
        with pytest.raises(Refused, match="used already"):
            await crowd.mesh(relay.code, 1)

        files = [os.urandom(CHUNK) for _ in range(6)]
        for body in files:
            small.send(body), large.send(body)
        await until(lambda: large.progress(large_away, 6) == small.progress(small_away, 3) == "carried")
        assert small.progress(small_away, 4) == "unsent"
        listed = {each["mesh"]: each for each in relay.manage("--meshes")["meshes"]}
        assert 3 * CHUNK < listed[small.mesh]["spool_bytes"] <= listed[small.mesh]["quota_bytes"] == 1 << 20
        assert [listed[large.mesh][key] for key in ("admins", "devices", "linked")] == [["d0"], 2, 1]

        await link(small_away)
        await until(lambda: small_away.got == files)
        assert not large_away.got
        assert set(small.hub.view().members) & set(large.hub.view().members) == set(small.hub.links)

        # A member of one mesh that names the other is a stranger there.
        ((relay_id, line),) = large.dialler.lines.items()
        hello = handshake.hello
        with pytest.MonkeyPatch.context() as patch, pytest.raises(TurnedAway, match="does not know"):
            patch.setattr(handshake, "hello", lambda keys, _, to: hello(keys, large.hub.roster, to))
            await small.hub.connect(relay_id, line.routes)

    @with_crowd
    async def test_the_operator_changes_a_quota_and_removes_a_mesh_while_it_runs(self, relay, crowd):
        gone, gone_away = await met(crowd, relay.code)
        stays, stays_away = await met(crowd, relay.manage("--new-code", "--quota", "1m")["code"])
        gone.send(b"never fetched")
        await until(lambda: gone.progress(gone_away, 1) == "carried")

        relay.manage("--mesh", f" {stays.mesh[:8].upper()}", "--quota", "2G")
        assert relay.manage("--remove", gone.mesh[:8]) == {"removed": gone.mesh}
        await until(lambda: "does not know" in next(iter(gone.dialler.lines.values())).problem)
        with pytest.raises(Refused, match="does not know it"):
            await crowd.mesh(relay.code, 1)
        for _ in range(5):
            stays.send(os.urandom(CHUNK))
        await until(lambda: stays.progress(stays_away, 5) == "carried")
        assert [(m["mesh"], m["quota_bytes"]) for m in relay.manage("--meshes")["meshes"]] == [
            (stays.mesh, 2 << 30)
        ]
