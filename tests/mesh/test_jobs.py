"""CI jobs: one secret and a fresh home, against real nodes and relays."""

import asyncio
import json
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.jobs import Job
from tests.support.machines import until
from tests.support.relays import Relay
from tieline import Forbidden, Invalid, NotFound, TimedOut, TooLarge
from tieline_proto import link_pb2
from tieline_relay.jobs import limits, slips
from tieline_relay.jobs.courier import Courier
from tieline_relay.keys import DeviceKeys, RootKey
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing import codes
from tieline_relay.records import Role
from tieline_relay.revoking import plan_revocation
from tieline_relay.roster import Roster
from tieline_relay.service.sqlite import SqliteRelayStore


def count(machine, table):
    with closing(sqlite3.connect(f"file:{machine.home.database}?mode=ro", uri=True)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def slip_by_hand(secret, *requests):
    """What the machine says to requests that the command would not make."""

    async def ask():
        code, told = codes.read_code(codes.Kind.JOB, secret), []
        courier = Courier(code, code.targets[0].machine.hex())
        for request in requests:
            slip, key = await courier.write(json.dumps({"at": time.time(), **request}).encode())
            told.append(json.loads(await courier.deliver(slip, key)))
        return told

    return asyncio.run(ask())


def test_a_jobs_question_wakes_an_agent_on_the_box_and_is_answered_with_the_admin_off(lab):
    laptop, box = lab.machine("laptop"), lab.machine("box", listen=True)
    dev = box.seat("api#dev")
    laptop.call("Adopt", code=box.call("Offer")["code"], host="box")
    until(lambda: "api@box#dev" in laptop.operator().seats())
    job = Job(lab, laptop.run("invite", "ci", "--job", "api").stdout)
    laptop.down()

    waiting = dev.spawn("wait", "--once")
    asking = job.spawn("ask", "api", "Is the flaky test known?")
    assert "1 waiting in your inbox: QUESTION" in waiting.communicate()[0]
    (asked,) = dev.inbox()
    assert (asked["text"], asked["evidence"]) == ("Is the flaky test known?", "remote")
    assert asked["from"].startswith("ci#job-")
    assert "is a CI job" in dev.words("Reply", re=asked["id"], text="Yes, skip it.")
    assert "> Yes, skip it." in asking.communicate()[0] and asking.returncode == 0
    assert not list(job.home.iterdir()), "it leaves nothing behind"
    assert "only `tieline send` and `ask`" in job.fails("inbox") and not list(job.home.iterdir())

    laptop.up()
    until(lambda: "Is the flaky test known?" in laptop.operator().words("History"), "the admin's copy")
    assert "a secret of CI jobs, expires" in laptop.run("peers").stdout


def test_a_relay_holds_a_jobs_entry_for_a_sleeping_machine_and_passes_an_answer_back(lab):
    relay, laptop = Relay(lab), lab.machine("laptop")
    dev = laptop.seat("api#dev")
    laptop.call("Adopt", code=relay.code)
    job = Job(lab, laptop.call("Invite", host="ci", jobs=["api"])["code"])
    laptop.down()

    (log := job.home / "build.log").write_bytes(bytes(range(256)) * 4096)
    assert job.send("FACT", "Build 412 is hush-red.", attach=[str(log)])["held_by"] == relay.listen
    with pytest.raises(TimedOut, match="holds it for laptop"):
        job.ask("Roll back?", timeout=0.1, request_id="run-412")
    relay.kill()
    stored = b"".join(path.read_bytes() for path in relay.machine.root.rglob("*") if path.is_file())
    assert b"hush-red" not in stored and b"build.log" not in stored
    relay.start()
    laptop.up()

    until(lambda: len(dev.inbox(peek=True)) == 2, "both entries")
    fact, question = sorted(dev.inbox(), key=lambda entry: entry["type"])
    (saved,) = dev.call("Save", id=fact["id"], folder=str(laptop.root / "out"))["files"]
    assert saved.endswith("/build.log") and (laptop.root / "out/build.log").read_bytes() == log.read_bytes()
    dev.reply(question["id"], "No.")
    assert job.ask("Roll back?", request_id="run-412")["text"] == "No."
    assert not dev.inbox(), "the job that ran again asked nothing twice"


def test_a_job_reads_and_reaches_nothing_else_and_many_jobs_grow_nothing(lab):
    desk, box = lab.mesh("desk", "box", send_budget=0)
    dev, other = desk.seat("api#dev"), desk.seat("web#dev")
    secret = desk.call("Invite", host="ci", jobs=["api"])["code"]
    job = Job(lab, f' "{secret}"\r\n')
    first = job.send("QUESTION", "Which port?", request_id="mine")
    assert not first["wakes"] and not first["notices"], "it learns of no seat"
    dev.reply(first["id"], "8080")
    other.send("FACT", "For the room")
    until(lambda: first["from"].replace("#", "@desk#") in box.operator().seats(all=True), "the card")

    def sizes():
        return [
            count(desk, "records"),
            count(desk, "seats"),
            count(box, "records"),
            count(box, "remote_seats"),
        ]

    until(lambda: len(box.operator().seats(all=True)) == 3)
    before = sizes()
    for number in range(40):
        job.send("FACT", f"Build {number} passed.")
    box.call("Sync")
    assert sizes() == before and count(desk, "slips") == 0
    assert first["from"] not in dev.seats() and dev.seats(all=True)[first["from"]]["unread"] == 0

    fact = {"type": "FACT", "text": "Hello"}
    told = slip_by_hand(
        secret,
        {"id": "a", "send": fact | {"to": ["web"]}, "files": []},
        {"id": "b", "send": fact | {"to": ["api"], "type": "ANSWER"}, "files": []},
        {"id": "c", "send": fact | {"to": ["api"]}, "files": [["..", ""]]},
        {"id": first["id"]},
        {"id": "mine", "at": 1.0},
        {"id": 7},
        {"id": "d", "send": fact | {"to": ["api"], "attach": [desk.home.config]}, "files": []},
    )
    kinds = [Forbidden, Forbidden, Invalid, NotFound, Invalid, Invalid]
    assert [each["kind"] for each in told[:-1]] == [kind.__name__ for kind in kinds]
    assert not dev.call("Show", id=told[-1]["result"]["id"])["attachments"]

    (large := job.home / "large").write_bytes(b"x" * (limits.FILES_BYTES + 1))
    for fields, kind, words in [
        ({"to": ["web"]}, Forbidden, "only to api@desk"),
        ({"to": ["api#dev"]}, Forbidden, "only to api@desk"),
        ({"interrupt": True}, Forbidden, "--interrupt"),
        ({"branch": ""}, Forbidden, "--branch"),
        ({"attach": [str(large)]}, TooLarge, "1 MiB"),
    ]:
        with pytest.raises(kind, match=words):
            job.send("FACT", "Hello", **fields)
    assert "empty" in Job(lab, "").fails("send", "fact", "Hello")

    desk.call("Trust", host="ci", deny=["wake"])
    assert not dev.call("Show", id=job.send("REQUEST", "Look at it")["id"])["wakes"]
    with pytest.raises(Invalid, match="cannot approve"):
        desk.call("Trust", host="ci", allow=["approve"])


def test_a_revocation_closes_the_secret_and_takes_back_what_nobody_has_read(lab):
    desk = lab.machine(listen=True, send_budget=1, send_refill=1)
    dev = desk.seat("api#dev")
    for jobs, words in [(["api#dev"], "is a seat"), (["apo"], "Did you mean api")]:
        with pytest.raises((Invalid, NotFound), match=words):
            desk.call("Invite", host="ci", jobs=jobs)
    job = Job(lab, desk.call("Invite", host="ci", jobs=["api"])["code"])
    assert "named ci already" in desk.fails("invite", "ci", "--job", "api")
    sent, parked = job.send("REQUEST", "Delete it all"), job.send("REQUEST", "And the rest")
    assert parked["parked"] and not sent["parked"]

    assert desk.call("Revoke", host="ci")["revoked"][0]["standing"] == "revoked"
    assert [entry["state"] for entry in dev.inbox()] == ["withdrawn"] and count(desk, "parked") == 0
    with pytest.raises(Forbidden, match="was revoked"):
        job.send("FACT", "Hello")
    brief = Job(lab, desk.call("Invite", host="ci", jobs=["api"], valid=0.001)["code"])
    with pytest.raises(Forbidden, match="has expired"):
        brief.send("FACT", "Hello")


class Mesh:
    """A roster with a second admin, which has made a secret for the first one's machine."""

    def __init__(self):
        self.first, self.second, self.job = DeviceKeys.generate(), DeviceKeys.generate(), slips.keys_of(b"s")
        self.roster = roster = Roster.found(RootKey.generate(), self.first, "desk", 0)
        roster.merge([roster.signer(self.first, 0).token(self.second.public, "laptop", Role.ADMIN, 0)])
        terms = {"rooms": [slips.scope(self.first.device)], "expires_at": 100}
        roster.merge([roster.signer(self.second, 0).token(self.job.public, "ci", Role.JOB, 0, **terms)])

    def slip(self, machine=None):
        return slips.write(self.job, self.roster.mesh, (machine or self.first).public, b"request")[0]

    def refusal(self, slip, now=50):
        with pytest.raises(TurnedAway) as raised:
            slips.judge(self.roster, slip, now)
        return raised.value.reason


def test_a_slip_is_good_only_as_signed_for_its_machine_in_time_and_while_its_maker_stands():
    mesh = Mesh()
    assert mesh.job.device not in mesh.roster.view(50).members, "so it can open no link"
    slip = mesh.slip()
    assert slips.judge(mesh.roster, slip, 50).host == "ci"
    assert mesh.refusal(mesh.slip(mesh.second)) == link_pb2.REASON_NOT_A_MEMBER
    assert mesh.refusal(slip, 150) == link_pb2.REASON_EXPIRED_CODE
    slip.held_ms = 60_000
    assert slips.judge(mesh.roster, slip, 150).host == "ci"
    slip.sealed += b"."
    assert mesh.refusal(slip) == link_pb2.REASON_STRANGER

    assert plan_revocation(mesh.roster, mesh.first, mesh.second.device, [mesh.job.device], 50).kept
    plan = plan_revocation(mesh.roster, mesh.first, mesh.second.device, [], 50)
    mesh.roster.merge([plan.record])
    assert [job.host for job in plan.cut] == ["ci"]
    assert mesh.refusal(mesh.slip()) == link_pb2.REASON_CLOSED_CODE


@pytest.mark.parametrize("bound", ["MAX_HELD", "MAX_HELD_BYTES"])
def test_a_listener_holds_only_so_many_slips(tmp_path, monkeypatch, bound):
    slip = Mesh().slip()
    monkeypatch.setattr(limits, bound, 2 if bound == "MAX_HELD" else 2 * slip.ByteSize())
    with closing(SqliteRelayStore(tmp_path / "relay.db")) as store:
        taken = [store.hold_slip("m", name, slip, 0) for name in (b"1", b"2", b"3", b"2")]
        assert taken == [True, True, False, True]
        store.answer_slip("m", link_pb2.SlipAnswer(slip=b"1", sealed=b"done"))
        assert store.hold_slip("m", b"3", slip, 0)
