"""Which project a folder belongs to, with real repositories."""

import unicodedata

import pytest

from tests.support.repos import Repo
from tieline import Conflict
from tieline.rules import names


def sit(node, folder):
    return node.seat("", cwd=str(folder))


def project(node, folder):
    return sit(node, folder).ask("Whoami")["project"]


def test_worktrees_and_subfolders_are_one_project_with_a_name_that_can_be_typed(desk, tmp_path):
    main = Repo.new(tmp_path / unicodedata.normalize("NFD", "Café App"))
    (deep := main.path / "src" / "deep").mkdir(parents=True)
    main.git("worktree", "add", "../fix-1")
    seats = [sit(desk, folder).act(lambda _, seat: seat) for folder in (tmp_path / "fix-1", main, deep)]
    assert {seat.project for seat in seats} == {"cafe-app", names.parse("Café App").project}
    assert [seat.folder for seat in seats] == [str(tmp_path / "fix-1"), str(main), str(main)]


def test_unrelated_repositories_of_one_name_never_get_each_others_mail(desk, tmp_path):
    client, hobby = (Repo.new(tmp_path / owner / "backend") for owner in ("client", "hobby"))
    sit(desk, client).end()
    desk.seat("web#lead").send("REQUEST", "Rotate the client's keys.", "backend")
    stranger = sit(desk, hobby)
    assert stranger.name.startswith("hobby-backend#")
    assert [entry["wakes"] for entry in stranger.inbox()] == []
    assert sit(desk, client).texts() == ["Rotate the client's keys."]


def test_clones_are_one_project_here_and_on_another_machine(bus, desk, box, tmp_path):
    shop = Repo.new(tmp_path / "shop", commits=2)
    assert project(desk, shop) == project(desk, shop.clone(tmp_path / "shop-2")) == "shop"
    shop.git("clone", "--depth=1", f"file://{shop}", tmp_path / "shallow")
    assert project(desk, tmp_path / "shallow") == "shop"
    bus.sync()
    assert project(box, shop.clone(tmp_path / "checkout")) == "shop"
    assert project(box, Repo.new(tmp_path / "other" / "shop")) == "other-shop"


def test_a_name_that_two_machines_gave_to_unrelated_repositories_reaches_only_one(
    bus, desk, box, cloud, tmp_path
):
    ours, theirs = sit(desk, Repo.new(tmp_path / "a/backend")), sit(box, Repo.new(tmp_path / "b/backend"))
    bus.sync()
    with pytest.raises(Conflict, match="backend@box or backend@desk"):
        cloud.seat("web#far").send("REQUEST", "Which?", "backend")
    lead = desk.seat("web#lead")
    assert lead.send("REQUEST", "Ours", "backend")["wakes"] == [ours.name]
    ours.end()
    assert lead.send("REQUEST", "Still ours", "backend")["wakes"] == []
    meant = lead.send("REQUEST", "Theirs", "backend@box")["id"]
    bus.sync()
    assert theirs.woken() == [meant]


def test_a_repository_is_what_git_takes_for_one(desk, tmp_path):
    for folder in ("top/.git", "top/x", "C++", "C#"):
        (tmp_path / folder).mkdir(parents=True)
    assert [project(desk, tmp_path / folder) for folder in ("top/x", "C++", "C#")] == ["x", "cpp", "c-sharp"]
    top = Repo.new(tmp_path / "top", commits=0)
    assert project(desk, tmp_path / "top/x") == "top"
    top.commit("Begin")
    assert project(desk, top) == project(desk, top.clone(tmp_path / "copy")) == "top"


def test_projects_from_before_an_upgrade_keep_their_names(desk, tmp_path):
    shop = Repo.new(tmp_path / "shop")
    (tmp_path / "C++").mkdir()
    earlier = {"shop": shop, "shop-2": shop.clone(tmp_path / "shop-2"), "c": tmp_path / "C++"}
    earlier["backend"] = Repo.new(tmp_path / "client/backend")
    for name, folder in earlier.items():
        desk.seat(name, cwd=str(folder))
    desk.do(desk.store.set_meta, "unsurveyed_seats", 1)
    assert project(desk, Repo.new(tmp_path / "hobby/backend")) == "hobby-backend"
    assert [project(desk, folder) for folder in earlier.values()] == list(earlier)


def test_agents_shows_each_seats_branch_here_at_once_and_elsewhere_with_the_card(bus, desk, box, tmp_path):
    repo = Repo.new(tmp_path / "api")
    dev, lead = box.seat("#dev", cwd=str(repo)), desk.seat("web#lead")
    repo.git("switch", "--create", "fix/tax")
    assert dev.agents()["api#dev"]["branch"] == "fix/tax" and 'on "fix/tax"' in dev.words("Agents")
    box.do(box.core.projects.record)
    bus.sync()
    assert {name: seat["branch"] for name, seat in lead.agents().items()} == {
        "web#lead": None,
        "api@box#dev": "fix/tax",
    }
