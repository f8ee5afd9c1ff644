"""Two employers' meshes on one laptop, with a real session in each."""

from copy import copy

import pytest

from tests.harness import stories
from tests.harness.model import Use
from tests.harness.programs import Claude, Codex
from tests.support.machines import Caller, until

pytestmark = pytest.mark.timeout(600)


class Employer:
    """A folder on the laptop, its profile, and the one box that this is paired with."""

    def __init__(self, laptop, name, port, program):
        self.name, self.folder, self.box = name, laptop.project(name), laptop.sandbox.user(f"{name}-box")
        self.state = laptop.home / ".tieline/profiles" / name
        laptop.tieline("profile", "add", name, self.folder)
        self.box.tieline("up", "--host", f"{name}-box", "--listen", f"127.0.0.1:{port}")
        self.peer = self.box.seat("web#peer")
        laptop.tieline("join", self.box.tieline("invite", "laptop")["code"], cwd=self.folder)
        watching = {"TIELINE_HOME": str(self.state), "TIELINE_PROJECT": "tests", "TIELINE_SEAT": "watcher"}
        self.agent = program(copy(laptop), name)
        self.agent.user.seat = lambda _: Caller(None, watching, self.folder)

    def stored(self):
        """Every byte that its node and its box keep, and all that its model was told."""
        files = [*self.state.rglob("*"), *(self.box.home / ".tieline").rglob("*")]
        told = "\n".join(request.whole for request in self.agent.requests).encode()
        return b"".join([told, *(file.read_bytes() for file in files if file.is_file())])


def test_two_profiles_with_their_own_peers_hold_nothing_of_each_other(sandbox):
    laptop = sandbox.user("laptop")
    both = Employer(laptop, "acmecorp", 7001, Claude), Employer(laptop, "initech", 7002, Codex)
    first, second = both
    first.agent.start("--allowedTools", "Bash")
    second.agent.start()
    for one in both:
        one.agent.turn(f"Work on {one.name}-plans", Use("send", {"type": "FACT", "text": f"{one.name}-news"}))
        (heard,) = until(one.peer.inbox, "the fact")
        assert heard["text"] == f"{one.name}-news" and heard["from"].startswith(f"{one.name}@laptop#")
        assert [peer["host"] for peer in laptop.tieline("peers", cwd=one.folder)["peers"]] == [
            f"{one.name}-box"
        ]

        def ask(one=one, seat=heard["from"]):
            one.peer.send("QUESTION", f"{one.name}-question", to=[seat])

        one.agent.becomes(wakeable=True)
        one.agent.after(ask, Use("inbox"), stories.answering(f"{one.name}-answer"))
        assert [entry["text"] for entry in until(one.peer.inbox, "the answer")] == [f"{one.name}-answer"]

    for one, other in (both, both[::-1]):
        stored = one.stored()
        assert f"{one.name}-plans".encode() in stored and other.name.encode() not in stored

    # An agent's shell that wanders takes nothing along, to the other profile or to the default one.
    for prompt, folder in [("Go next door", second.folder), ("Go home", laptop.home)]:
        wander = first.agent.shell(f"env -C {folder} tieline send FACT {first.name}-secret")
        assert "Nothing crosses" in first.agent.turn(prompt, wander)[-1].news
    assert first.name.encode() not in second.stored()
    assert not (laptop.home / ".tieline/tieline.db").exists()
