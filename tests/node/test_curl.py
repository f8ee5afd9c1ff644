"""Real curl, through every row of the status table, to a local and to a remote seat."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from tests.support.machines import PATH, Lab, until
from tests.support.needs import need

NUMBERS = count()


@pytest.fixture(scope="module")
def machines():
    need("curl")
    with Lab() as lab:
        yield lab.mesh("desk", "box", send_budget=4, send_refill=1)
        assert not lab.faults()


class Curl:
    def __init__(self, seat):
        self.seat, self.env = seat, seat.call("Env")

    def post(self, path, body, *headers, token=None):
        token = self.env["token"] if token is None else token
        headers = [*([f"Authorization: Bearer {token}"] if token else []), *headers]
        done = subprocess.run(
            ["curl", "-sS", "--data-binary", "@-", "-w", "\n%{http_code} %header{retry-after}"]
            + [part for header in headers for part in ("-H", header)]
            + [self.env["url"] + path],
            input=body if isinstance(body, str) else json.dumps(body),
            env={"PATH": PATH},
            capture_output=True,
            text=True,
            check=True,
        )
        answer, _, tail = done.stdout.rpartition("\n")
        status, _, retry = tail.partition(" ")
        return SimpleNamespace(status=int(status), body=json.loads(answer), retry_after=retry)

    def to(self, name, body, *headers, **options):
        return self.post(f"/sessions/{quote(name)}/peer-message", body, *headers, **options)


@pytest.fixture(params=["local", "remote"])
def ends(request, machines):
    n, remote = next(NUMBERS), request.param == "remote"
    sender = machines[0].seat(f"web{n}", TIELINE_SESSION_ID=f"sender-{n}", TIELINE_ROOMS=f"r{n}")
    target = machines[remote].seat(f"api{n}#dev", TIELINE_SESSION_ID=f"target-{n}", TIELINE_ROOMS=f"r{n}")
    name = f"api{n}{'@box' * remote}#dev"
    until(lambda: name in sender.seats())
    return SimpleNamespace(curl=Curl(sender), target=target, name=name, n=n, remote=remote)


def arrived(ends, number):
    until(lambda: len(ends.target.inbox(peek=True)) >= number)
    ends.curl.seat.call("Sync")
    return ends.target.inbox()


def test_200_sends_a_direct_request_or_the_answer_that_is_owed(ends):
    first = ends.curl.to(ends.name, {"text": "Rebase, please."})
    assert (first.status, first.body["wakes"], first.body["queued"]) == (200, [ends.name], False)
    (entry,) = arrived(ends, 1)
    assert (entry["type"], entry["room"], entry["id"]) == ("REQUEST", None, first.body["id"])
    assert Curl(ends.target).to(entry["from"], {"text": "Done."}).body["type"] == "ANSWER"
    assert until(ends.curl.seat.inbox)[0]["re"] == entry["id"]
    if not ends.remote:
        assert ends.curl.to(f"target-{ends.n}", {"text": "By session id."}).body["to"] == [ends.name]


def test_200_says_queued_for_a_busy_seat_unless_it_interrupts(ends):
    ends.target.call("Busy", reason="mid-turn")
    until(lambda: ends.curl.seat.seats()[ends.name]["activity"] == "busy")
    held = ends.curl.to(ends.name, {"text": "Later."})
    urgent = ends.curl.to(ends.name, {"text": "Now.", "confirmInterruptTurn": True})
    assert (held.status, held.body["queued"]) == (200, True)
    assert [entry["id"] for entry in next(ends.target.stream("Wait", once=True))["entries"]] == [
        urgent.body["id"]
    ]
    ends.target.call("Busy", off=True)
    assert [entry["id"] for entry in next(ends.target.stream("Wait", once=True))["entries"]] == [
        held.body["id"]
    ]


def test_retries_that_race_or_span_a_restart_deliver_once_and_another_message_is_409(ends, machines):
    def retry(_=None, text="Once."):
        return ends.curl.to(ends.name, {"text": text}, "X-Client-Request-Id: k")

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(retry, range(8)))
    machines[0].kill()
    machines[0].up()
    assert all(answer == answers[0] for answer in [*answers, retry()]) and answers[0].status == 200
    assert retry(text="Twice.").status == 409
    until(lambda: machines[0].call("Peers")["peers"][0]["linked"])
    assert len(arrived(ends, 1)) == 1


def test_429_gives_the_wait_and_a_retry_may_ask_to_be_parked(ends):
    assert [ends.curl.to(ends.name, {"text": f"Number {n}"}).status for n in range(4)] == [200] * 4
    refused = ends.curl.to(ends.name, {"text": "Fifth"}, "X-Client-Request-Id: k")
    assert refused.status == 429 and 0 < int(refused.retry_after) <= 60
    parked = ends.curl.to(ends.name, {"text": "Fifth", "queueIfLimited": True}, "X-Client-Request-Id: k")
    assert parked.status == 202 and ends.curl.seat.states(parked.body["id"]) == {ends.name: "parked"}
    assert ends.curl.post(f"/rooms/r{ends.n}/broadcast", {"type": "fact", "text": "Free."}).status == 200
    assert [entry["text"] for entry in arrived(ends, 5)] == [*(f"Number {n}" for n in range(4)), "Free."]


def test_each_refusal_has_its_status_and_delivers_nothing(ends):
    curl, name, hello = ends.curl, ends.name, {"text": "Hello"}
    for status, answer in [
        (400, curl.to(name, "{not json")),
        (400, curl.to(name, "[]")),
        (400, curl.to(name, "[" * 100_000)),
        (400, curl.to(name, {})),
        (400, curl.to(name, {"text": 7})),
        (400, curl.to(name, '{"text": "\\ud800"}')),
        (400, curl.to(name, hello | {"from": "operator"})),
        (400, curl.to(name, hello | {"queueIfLimited": "yes"})),
        (400, curl.to(name, {"text": "x" * 2401})),
        (400, curl.to(name, hello | {"tldr": "x" * 601})),
        (400, curl.post(f"/rooms/r{ends.n}/broadcast", hello)),
        (401, curl.to(name, hello, token="")),
        (401, curl.to(name, hello, token="seat_invented")),
        (401, curl.to(name, hello, token=curl.seat.name)),
        (401, curl.post("/v1/Whoami", {}, "X-Tieline-Process: 2f00310031", token="")),
        (403, curl.post(f"/session/target-{ends.n}/queue", hello)),
        (403, curl.to(name, hello, f"X-AMC-Source-Session-Id: target-{ends.n}")),
        (403, curl.to(name, hello, "Host: rebound.example.com")),
        (403, curl.to(name, hello, "Origin: https://example.com")),
        (403, curl.to(name, hello, "Origin: null")),
        (404, curl.to(name.replace("dev", "ghost"), hello)),
        (404, curl.post("/rooms/nowhere/broadcast", hello | {"type": "FACT"})),
        (413, curl.to(name, {"text": "x" * (256 * 1024 + 1), "tldr": "Big."})),
        (413, curl.to(name, {"text": "x" * 3_000_000, "tldr": "Bigger."})),
    ]:
        assert (answer.status, bool(answer.body["error"])) == (status, True), answer
    assert curl.to(name, hello, f"X-AMC-Source-Session-Id: sender-{ends.n}").status == 200
    assert len(arrived(ends, 1)) == 1


def test_a_seat_queues_work_for_itself(machines):
    seat = machines[0].seat("solo", TIELINE_SESSION_ID="solo-1")
    queued = Curl(seat).post("/session/solo-1/queue", {"text": "Then run the tests."})
    assert next(seat.stream("Wait", once=True))["entries"][0]["id"] == queued.body["id"]
    assert seat.inbox()[0]["text"] == "Then run the tests."


def test_a_token_is_good_for_its_own_seat_and_nothing_of_the_machine(machines):
    seat = machines[0].seat("narrow#a")
    curl = Curl(seat)
    assert curl.post("/v1/Whoami", {}).body["seat"] == "narrow#a"
    for method, body in [
        *((method, {}) for method in ("Down", "Up", "Log", "Invite", "Open", "Backup", "Prune", "Save")),
        ("Send", {"type": "FACT", "text": "A file.", "attach": [machines[0].home.config]}),
    ]:
        assert curl.post(f"/v1/{method}", body).status == 403, method


def test_env_prints_what_a_shell_needs(machines):
    script = """eval "$(tieline env)" && curl -sf -H "Authorization: Bearer $TIELINE_TOKEN" \
        -d '{"type": "FACT", "text": "From a script."}' "$TIELINE_URL/rooms/main/broadcast" """
    seat = machines[0].seat("cron#job")
    done = subprocess.run(["sh", "-c", script], env=seat.env, capture_output=True, check=True)
    assert json.loads(done.stdout)["from"] == "cron#job"
