"""What a real node's and a real relay's listeners give a client that is not a member: nothing."""

import queue
import ssl
import time
from contextlib import closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.mesh.people import People
from tests.support.machines import Lab
from tests.support.relays import Relay
from tieline.store.database import Store
from tieline.store.roster import RosterStore
from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Frame, Hello, Proof
from tieline_proto.link_pb2_grpc import MeshStub
from tieline_relay import limits
from tieline_relay.keys import DeviceKeys, RootKey
from tieline_relay.net import handshake
from tieline_relay.net.enquiry import enquiry
from tieline_relay.net.tls import PINNED_NAME
from tieline_relay.records import Role, Signer
from tieline_relay.roster import Roster

NOTHING = [Frame(refusal=link_pb2.Refusal(reason=link_pb2.REASON_STRANGER, version=limits.LINK_VERSION))]


@pytest.fixture(scope="module")
def member():
    """The keys and roster of a member that is switched off, with mail waiting for it everywhere."""
    with Lab() as lab:
        desk, box = lab.mesh("desk", "box")
        desk.call("Adopt", code=Relay(lab).code)
        box.call("Sync", timeout=60)
        box.down()
        desk.seat("web#lead").send("FACT", "For members only.")
        with closing(Store(box.home.database)) as store:
            identity = RosterStore(store).identity("member")
            roster = Roster(identity.mesh, RosterStore(store).records(identity.mesh))
        yield identity.keys, roster
        assert {peer["host"] for peer in desk.call("Peers")["peers"]} == {"box", "relay"}
        assert not lab.faults()


@pytest.fixture(scope="module", params=["desk", "relay"])
def listener(member, request):
    return member[1].view(time.time()).named(request.param)[0]


@pytest.fixture(scope="module")
def grpc_addr(listener):
    return listener.listener.addresses[0]


@pytest.fixture(scope="module")
def grpc_server(listener):
    """The server is a process of its own."""


@pytest.fixture(scope="module")
def grpc_channel(grpc_create_channel, listener):
    pinned = grpc.ssl_channel_credentials(ssl.DER_cert_to_PEM_cert(listener.listener.certificate).encode())
    options = [("grpc.ssl_target_name_override", PINNED_NAME), ("grpc.enable_http_proxy", 0)]
    with grpc_create_channel(pinned, options) as channel:
        yield channel


@pytest.fixture(scope="module")
def grpc_stub_cls():
    return MeshStub


def knock(stub, listener, mesh, device, prove):
    """All that the listener says after its challenge. `prove` is given the bytes to sign."""
    hello = Hello(
        version=limits.LINK_VERSION, mesh=mesh, dialler=device, listener=listener.device, nonce=bytes(32)
    )
    frames = queue.Queue()
    frames.put(Frame(hello=hello))
    answers = stub.Link(iter(frames.get, None), timeout=60)
    try:
        frames.put(Frame(proof=prove(handshake.transcript(hello, next(answers).challenge.nonce))))
        frames.put(Frame(inventory={}))
    finally:
        frames.put(None)
    return list(answers)


def proof(keys, mesh, evidence):
    return lambda signed: Proof(signature=keys.sign(handshake.DIALLER, mesh, signed), evidence=evidence)


def test_a_member_with_its_key_is_answered(grpc_stub, listener, member):
    keys, roster = member
    said = knock(grpc_stub, listener, roster.mesh, keys.device, proof(keys, roster.mesh, []))
    assert said[0].proof.evidence


def test_a_client_with_no_token_gets_nothing(grpc_stub, listener, member):
    keys, mesh = DeviceKeys.generate(), member[1].mesh
    assert knock(grpc_stub, listener, mesh, keys.device, proof(keys, mesh, [])) == NOTHING


def test_another_meshs_token_gets_nothing_whichever_mesh_it_asks_for(grpc_stub, listener, member):
    other = People()
    for mesh in (member[1].mesh, other.mesh):
        assert (
            knock(grpc_stub, listener, mesh, other.id("a"), proof(other.keys["a"], mesh, other.copy()))
            == NOTHING
        )


def test_a_token_for_this_mesh_from_another_root_gets_nothing(grpc_stub, listener, member):
    keys, mesh = DeviceKeys.generate(), member[1].mesh
    token = Signer(mesh, RootKey.generate()).token(keys.public, "intruder", Role.ADMIN, time.time())
    assert knock(grpc_stub, listener, mesh, keys.device, proof(keys, mesh, [token])) == NOTHING


def test_a_copied_token_without_its_key_gets_nothing(grpc_stub, listener, member):
    keys, roster = member
    copier, copied = DeviceKeys.generate(), roster.evidence([keys.device])
    for device in (keys.device, copier.device):
        assert knock(grpc_stub, listener, roster.mesh, device, proof(copier, roster.mesh, copied)) == NOTHING


def test_a_proof_is_good_for_one_stream(grpc_stub, listener, member):
    keys, roster = member
    heard = []

    def overheard(signed):
        heard.append(proof(keys, roster.mesh, [])(signed))
        return heard[0]

    assert knock(grpc_stub, listener, roster.mesh, keys.device, overheard) != NOTHING
    assert knock(grpc_stub, listener, roster.mesh, keys.device, overheard) == NOTHING


def test_only_a_member_can_ask_who_listens_and_only_it_can_read_the_answer(grpc_stub, listener, member):
    keys, roster = member
    asked, forged = enquiry(keys, roster.mesh), enquiry(DeviceKeys.generate(), roster.mesh)
    (answer,) = grpc_stub.Link(iter([Frame(enquiry=asked)]), timeout=60)
    assert answer.introduction
    assert listener.listener.addresses[0].encode() not in answer.introduction
    for device in (forged.device, keys.device):
        forged.device = device
        assert list(grpc_stub.Link(iter([Frame(enquiry=forged)]), timeout=60)) == NOTHING


@pytest.mark.parametrize("kind", ["traffic", "inventory", "records", "ping", "proof"])
def test_a_client_that_skips_the_handshake_gets_nothing(grpc_stub, kind):
    assert list(grpc_stub.Link(iter([Frame(**{kind: {}})]), timeout=60)) == []


def test_a_frame_past_the_limit_is_not_read(grpc_stub):
    huge = Frame(hello=Hello(version=limits.LINK_VERSION, nonce=bytes(limits.MAX_FRAME_BYTES)))
    with pytest.raises(grpc.RpcError) as refusal:
        list(grpc_stub.Link(iter([huge]), timeout=60))
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_anyone_may_ask_for_its_health(grpc_channel):
    answer = health_pb2_grpc.HealthStub(grpc_channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
    assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_nobody_may_hold_a_stream_open_by_watching_its_health(grpc_channel):
    with pytest.raises(grpc.RpcError) as refusal:
        next(health_pb2_grpc.HealthStub(grpc_channel).Watch(health_pb2.HealthCheckRequest(), timeout=60))
    assert refusal.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_bytes_that_are_no_frame_get_nothing_and_leave_no_traceback(grpc_channel):
    link = grpc_channel.stream_stream("/tieline.link.v1.Mesh/Link")
    assert list(link(iter([b"\xff\xff\xff"]), timeout=60)) == []
