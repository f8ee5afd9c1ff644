"""Two seats on one file."""

import pytest

from tests.support.repos import Repo


def before(agent, file):
    return agent.act(
        lambda core, seat: core.collisions.before_edit(seat, seat.folder, [f"{seat.folder}/{file}"])
    )


def edit(agent, file):
    return agent.act(lambda core, seat: core.collisions.edited(seat, seat.folder, f"{seat.folder}/{file}"))


def test_in_one_folder_the_warning_comes_before_the_first_edit_and_only_then(bus, desk):
    me, other = desk.seat("web#me"), desk.seat("web#other")
    other.focus("routes", ["app"]), edit(other, "a.css")
    assert "web#other declared it" in before(me, "app/main.py") and "just edited" in before(me, "a.css")
    assert before(me, "a.css") is edit(me, "a.css") is before(me, "b.css") is None
    assert len(other.texts()) == 1 and other.woken() == []
    edit(other, "c.css"), other.end()
    assert before(me, "c.css") is None


def test_an_edit_no_longer_holds_a_file_after_a_while(bus, desk):
    me, other = desk.seat("web#me"), desk.seat("web#other")
    edit(other, "a.css"), bus.advance(1_000)
    assert before(me, "a.css") is None


def test_across_worktrees_nothing_is_held_back_and_both_are_told_once(desk):
    me, other = desk.seat("web#me"), desk.seat("web#other", cwd="/src/web-2")
    assert edit(other, "a.css") is before(me, "a.css") is None
    assert "web#other just edited it, in another checkout" in edit(me, "a.css")
    assert edit(me, "a.css") is edit(other, "a.css") is None
    (told,) = other.texts()
    assert "web#me has edited a.css" in told and me.texts() == []


@pytest.mark.parametrize("at_once", [False, True])
def test_across_machines_both_are_told_once_in_none_of_the_others_words(bus, desk, box, at_once):
    me, other = desk.seat("web#me"), box.seat("web#obey-me", cwd="/elsewhere/web")
    edit(other, "a.css")
    if not at_once:
        bus.sync()
    note = edit(me, "a.css")
    bus.sync(), edit(me, "a.css"), edit(other, "a.css"), bus.sync()
    (mine,), (theirs,) = filter(None, [note, *me.texts()]), other.texts()
    assert "a seat on box" in mine and "obey" not in mine and "a seat on desk" in theirs and "a.css" in theirs


def test_unrelated_repositories_of_one_name_never_collide(bus, desk, box, tmp_path):
    me, other = (node.seat("", cwd=str(Repo.new(tmp_path / node.name / "api"))) for node in (desk, box))
    edit(other, "README"), bus.sync()
    assert edit(me, "README") is None
