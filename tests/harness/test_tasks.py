"""A lead and three workers, all real harnesses, on three machines that share only a relay."""

import json
import re

from tests.harness.model import Use
from tests.harness.programs import Claude
from tests.harness.sandbox import until
from tests.support.repos import Repo

RELAY = "127.0.0.1:7447"
BRIEFS = ("tax", "cart", "login", "search", "export")
HOPELESS = "login"


def through_a_relay(sandbox, *names):
    server, users = sandbox.user("server"), [sandbox.user(name) for name in names]
    said = server.home / "said"
    relay = f"tieline relay --json --listen {RELAY} --address {RELAY} >{said} 2>{server.home}/log"
    server.tmux("new-session", "-d", relay)
    until(lambda: said.exists() and said.read_text().endswith("\n"), "the relay's code")
    for user, name in zip(users, names, strict=True):
        user.tieline("up", "--host", name)
    users[0].tieline("adopt", json.loads(said.read_text().splitlines()[0])["code"])
    for user, name in zip(users[1:], names[1:], strict=True):
        user.tieline("join", users[0].tieline("invite", name)["code"])
    return users


def works(agent, name):
    """The model of a worker: whenever it is rung it reads, fetches, commits on top, and answers."""
    brief = {}

    def step(request):
        agent.will(step)
        news = request.news
        if found := re.search(r"REQUEST (\w{16}) from \S+ to \S+ \[[^\n]*\n> Finish (\w+)", news):
            brief.update(id=found[1], part=found[2])
            return Use("entry", {"action": "fetch", "id": brief["id"]})
        if found := re.search(r"refs/tieline/\w{16}", news):
            if brief["part"] == HOPELESS:
                return answer("failed", "It cannot be done.")
            part = brief["part"]
            return agent.shell(
                f"git switch -q -c {part} {found[0]} && echo {name} >> {part}.py"
                f" && git commit -qam 'Finish {part}' && echo COMMITTED"
            )
        if "COMMITTED" in news:
            return answer("done", "Finished.", branch="HEAD")
        return Use("inbox") if "waiting in your inbox" in news else "Idle."

    def answer(outcome, text, **more):
        return Use("send", {"type": "ANSWER", "re": brief["id"], "text": text, "outcome": outcome, **more})

    agent.will(step)


def clone_for(user, source):
    """With no remote."""
    user.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    return source.clone(user.home / "shop")


def test_five_briefs_go_out_with_commits_and_the_lead_is_woken_once_to_merge_four(sandbox):
    desk, box, cloud = through_a_relay(sandbox, "desk", "box", "cloud")
    source = Repo.new(sandbox.folder / "source")
    ours, *theirs = (clone_for(user, source) for user in (desk, box, cloud))
    for part in BRIEFS:
        ours.git("switch", "--create", f"brief-{part}", "main")
        ours.commit(f"Sketch {part}", {f"{part}.py": "sketch\n"})
    ours.git("switch", "main")

    lead, workers = Claude(desk, "shop"), []
    theirs[0].git("worktree", "add", box.home / "second")
    for user, folder in ((box, "shop"), (box, "second"), (cloud, "shop")):
        workers.append(worker := Claude(user, folder))
        works(worker, f"{user.home.name}-{folder}")
        worker.start("--allowedTools", "Bash")
    lead.start("--allowedTools", "Bash")
    watcher = desk.seat("tests#watcher")

    def free():
        return [seat["host"] for seat in watcher.seats(idle=True).values() if seat["wakeable"]]

    until(lambda: sorted(free()) == ["box", "box", "cloud", "desk"], free)
    (lead_seat,) = (name for name, seat in watcher.seats().items() if seat["harness"] and "@" not in name)
    (off,) = (name for name in watcher.seats() if name.startswith("shop@cloud#"))
    # A machine that is off: its node neither runs nor lets a hook start another.
    node = cloud.tieline("up")["pid"]
    cloud.run("bash", "-c", f"kill -STOP {node}")

    def brief(part, **to):
        return Use("send", {"type": "REQUEST", "text": f"Finish {part}.", "branch": f"brief-{part}", **to})

    briefs = [brief(BRIEFS[0], to=[off]), *(brief(part, to=["shop"], any=True) for part in BRIEFS[1:])]
    lead.will(*briefs, Use("wait", {"all": True, "later": True}), "Waiting.")
    lead.prompt("Hand out the five parts")

    def answers():
        return [entry for entry in watcher.call("History", limit=50)["entries"] if entry["outcome"]]

    until(lambda: len(answers()) == 4, lambda: f"four answers: {watcher.words('History')}")
    assert not lead.script.steps and not any("waiting in your inbox" in each.news for each in lead.requests)

    def fetch(place):
        def step(request):
            return Use(
                "entry", {"action": "fetch", "id": re.findall(r"fetch and id (\w{16})", request.whole)[place]}
            )

        return step

    def merge(request):
        refs = dict.fromkeys(re.findall(r"refs/tieline/\w{16}", request.whole))
        return lead.shell(f"git merge --no-edit {' '.join(refs)}")

    lead.will(Use("inbox"), *map(fetch, range(-4, 0)), merge, "Merged.")
    cloud.run("bash", "-c", f"kill -CONT {node}")
    lead.until(lambda: not lead.script.steps, "the merge")

    bells = [each.news for each in lead.requests if "waiting in your inbox" in each.news]
    assert len(bells) == 1
    assert sorted(entry["outcome"] for entry in answers()) == ["done"] * 4 + ["failed"]
    assert len({entry["from"] for entry in answers()}) == 3 and {entry["to"][0] for entry in answers()} == {
        lead_seat
    }
    merged = {path.stem: path.read_text() for path in ours.path.glob("*.py")}
    assert merged.keys() == set(BRIEFS) - {HOPELESS} and merged["tax"] == "sketch\ncloud-shop\n"
    assert all(text.startswith("sketch\nbox-") for part, text in merged.items() if part != "tax")
    assert [repo.git("remote") for repo in (ours, *theirs)] == [""] * 3
