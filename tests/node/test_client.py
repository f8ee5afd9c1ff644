"""`tieline.Client`, with a real node."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import tieline
from tests.support.machines import until
from tieline import local


@pytest.fixture
def clients(lab):
    desk = lab.machine(up=False, send_budget=5, send_refill=1)
    with (
        mock.patch.dict(os.environ, desk.env, clear=True),
        tieline.Client(project="web", seat="lead") as lead,
        tieline.Client(project="api", seat="dev") as dev,
    ):
        lead.whoami(), dev.whoami()
        yield desk, lead, dev


def test_a_client_starts_the_node_asks_waits_and_calls(clients, tmp_path):
    _, lead, dev = clients
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(lead.ask, "api", "Which port?")
        (wakeup,) = dev.wait(once=True)
        dev.working(question := wakeup.entries[0].id, "looking")
        assert lead.pending().recipients[0].note == "looking"
        (tmp_path / "ports.txt").write_text("8080")
        dev.reply(question, "See the file.", attach=[tmp_path / "ports.txt"])
        answer = asking.result()
    assert (answer.sender, answer.re) == ("api#dev", question)
    assert lead.save(answer.id, tmp_path / "out").files == [str(tmp_path / "out" / "ports.txt")]
    assert lead.status(question).state == "answered" and lead.search("file").entries[0].id == answer.id
    assert lead.call("api", "ports", "Which others?").state == "ringing"
    assert dev.decline("later").reason == "declined: later"
    lead.call("api", "ports", "Now?"), dev.answer(), dev.say("9090"), lead.hangup("Two ports.")
    assert [line.text for line in dev.calls().calls[0].lines] == ["Now?", "9090"]
    assert dev.focus("orders", files=["a.py"]).focus == lead.agents().seats[0].focus == "orders"
    assert dev.quiet(60).quiet and dev.busy("lunch").busy_reason == "lunch"
    assert lead.withdraw(note := lead.send("FACT", "Oops").id).state == lead.show(note).state == "withdrawn"
    assert dev.inbox().entries[-1].id == dev.unread(1).entries[0].id == dev.history().entries[-1].id == note
    dev.release()
    assert lead.agents().seats[0].liveness == "gone" and lead.stats().wakeups == 1


def test_threads_and_a_forked_child_never_share_a_connection(clients):
    _, lead, dev = clients

    def echo(words):
        return all(lead.focus(f"{words} {n}").focus == f"{words} {n}" for n in range(30))

    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not echo("child")))
    child.start()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(echo, "abcd"))
    child.join(60)
    assert child.exitcode == 0 and dev.whoami().seat == "api#dev"


def test_bytes_that_are_no_request_are_refused(clients):
    desk, *_ = clients
    with local.Local(desk.home).post("/v1/Send", b"\xff", {"content-type": local.PROTOBUF}) as response:
        assert response.status == 400 and b"malformed" in response.read()


def test_refusals_are_typed(clients):
    _, lead, _ = clients
    with pytest.raises(tieline.NotFound, match="Did you mean api"):
        lead.send("FACT", "Hello", to="apj")
    with pytest.raises(tieline.TooLarge, match="256 KiB"):
        lead.send("FACT", "x" * 5_000_000)
    with pytest.raises(tieline.TimedOut):
        list(lead.wait(timeout=0.1))
    with pytest.raises(tieline.OverBudget) as refused:
        for n in range(6):
            lead.send("QUESTION", f"Number {n}?", to="api")
    assert refused.value.retry_after > 0


def test_a_client_and_its_wait_outlive_the_node(clients):
    desk, lead, dev = clients
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(list, dev.wait(once=True, timeout=120))
        until(lambda: lead.agents().seats[0].wakeable)
        desk.kill()
        sent = lead.send("QUESTION", "Still there?", to="api")
        assert waiting.result()[0].entries[0].id == sent.id
    desk.down()
    assert len(dev.inbox().entries) == 1


def test_an_argument_that_cannot_be_sent_is_invalid(clients):
    _, lead, _ = clients
    for call in (
        lambda: lead.send("FACT", "caf\ud800"),
        lambda: lead.send("FACT", "Hello", to=["\udce9"]),
        lambda: lead.send("FACT", "Hello", tldl="A typo"),
        lambda: lead.inbox(limit=-1),
        lambda: lead.history(limit=2**40),
        lambda: lead.show(7),
        lambda: list(lead.wait(timeout=-1)),
        lambda: tieline.Client(seat="\ud800"),
    ):
        with pytest.raises(tieline.Invalid):
            call()


def test_what_must_not_be_done_twice_still_works_after_an_earlier_restart(clients, tmp_path):
    desk, lead, _ = clients
    (tmp_path / "a.txt").write_text("A")
    sent = lead.send("FACT", "See.", attach=[tmp_path / "a.txt"])
    desk.down()
    desk.up()
    assert lead.save(sent.id, tmp_path / "out").files == [str(tmp_path / "out/a.txt")]
