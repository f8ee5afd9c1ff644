"""Claude Code in mount, pid and user namespaces of its own, with one socket."""

import os
import re
from pathlib import Path

import pytest

from tests.harness import stories
from tests.harness.model import Use
from tests.harness.programs import Claude

pytestmark = pytest.mark.timeout(600)

# It sees nothing of the node's home folder, and the node nothing of its working folder.
CONTAINER = """
mount --bind "$1" /mnt && mount -t tmpfs none "$2" && mount -t tmpfs none "$PWD" && cd "$PWD" && shift 2 &&
unshare --map-user=4321 --map-group=4321 "$@"
"""


class Contained(Claude):
    def __init__(self, outside, project):
        self.outside = outside
        folder = outside.tieline("env", "--container", cwd=outside.project(project))["folder"]
        (inside := outside.sandbox.user("inside")).env["TIELINE_SOCKET"] = "/mnt/bus.sock"
        super().__init__(inside, "work")
        self.project = project
        unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
        self.launcher = (*unshare, "sh", "-c", CONTAINER, "sh", folder, outside.home)

    def seats(self):
        return self.outside.seat("tests#watcher").seats(all=True)


def test_an_agent_with_only_the_socket_is_woken_answers_with_a_file_and_outlives_a_restart(user, peer):
    claude = Contained(user, "api").start("--allowedTools", "Write,Bash")
    stories.joins_and_sends(claude, peer)
    stories.shares_its_seat_with_its_shell(claude)
    _, looked = claude.turn(
        "Look about", claude.shell(f"echo I am $(id -u); ls -A {user.home}; tieline peers")
    )
    assert "I am 4321" in looked.news and ".tieline" not in looked.news and "to a container" in looked.news

    user.tieline("down")
    user.tieline("up")
    claude.becomes(wakeable=True)

    def answer(request):
        asked = re.findall(r"REQUEST (\w{16})", request.whole)[-1]
        return Use("send", {"type": "ANSWER", "re": asked, "text": "Here it is.", "attach": ["report.txt"]})

    def ask():
        peer.send("REQUEST", "Write the report.", to=[claude.seat()["seat"]])

    claude.after(ask, Use("inbox"), claude.edit("report.txt"), answer)
    (reply,) = [entry for entry in peer.inbox() if entry["type"] == "ANSWER"]
    (file,) = peer.call("Save", id=reply["id"], folder=str(user.home / "saved"))["files"]
    assert Path(file).read_text() == "New" and not os.listdir(claude.folder)

    claude.prompt("/exit", lambda: claude.seat()["liveness"] == "gone")
    assert not (claude.user.home / ".tieline/tieline.db").exists()
