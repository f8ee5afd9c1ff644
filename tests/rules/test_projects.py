import pytest

from tieline.rules import projects
from tieline.rules.projects import Known, Repository, Site


def repository(root, address=""):
    return Repository(root, projects.origin_of(address))


def name(home, root, address="", known=()):
    return projects.name_for(Site(home, home, repository(root, address), projects.last_word(address)), known)


def test_an_origin_is_the_same_over_ssh_and_https_and_keeps_no_password():
    addresses = [
        "git@example.com:Acme/shop.git",
        "https://me:hunter2@example.com/acme/shop/",
        "ssh://git@example.com:2222/acme/shop",
    ]
    (origin,) = {projects.origin_of(address) for address in addresses}
    assert "hunter2" not in origin and origin != projects.origin_of("git@example.com:other/shop.git")
    assert projects.origin_of("/srv/shop.git") == projects.origin_of("file:///srv/shop") == ""


@pytest.mark.parametrize(
    ("one", "other", "related"),
    [
        (("a", ""), ("a", "git@h:acme/shop"), True),
        (("a", "git@h:me/shop"), ("a", "git@h:acme/shop"), True),  # A fork.
        (("", "git@h:acme/shop"), ("a", "git@h:acme/shop"), True),  # A shallow clone.
        (("a", "git@h:acme/blog"), ("a", "git@h:acme/shop"), False),  # Both from one template.
        (("a", "git@h:me/shop"), ("b", "git@h:acme/shop"), False),
        (("", ""), ("a", ""), None),
    ],
)
def test_repositories_are_related_by_first_commit_or_origin(one, other, related):
    assert projects.are_related(repository(*one), repository(*other)) is related


def test_a_name_that_an_unrelated_repository_has_is_never_given_again():
    known = [Known("backend", "/client/backend", repository("a"))]
    assert name("/hobby/backend", "b", known=known) == "hobby-backend"
    known.append(Known("hobby-backend", "/hobby/backend", repository("b")))
    assert name("/old/hobby/backend", "c", known=known).startswith("backend-")
    assert name("/elsewhere/copy", "b", known=known) == "hobby-backend"


def test_a_folder_keeps_its_name_through_a_rewritten_history_but_not_for_another_clone():
    known = [Known("shop", "/src/shop", repository("a", "git@h:acme/shop"))]
    assert name("/src/shop", "b", "git@h:acme/shop", known) == name("/src/shop", "b", "", known) == "shop"
    assert name("/src/shop", "b", "git@h:other/store", known) == "src-shop"


def test_a_numbered_clone_is_named_after_its_origin():
    assert name("/src/shop-2", "a", "git@h:acme/shop.git") == "shop"
    assert name("/src/api", "a", "git@h:acme/acme-api.git") == "api"


def test_signs_that_set_names_apart_are_spelled_out():
    spelled = [projects.spelled(folder) for folder in ("C", "C++", "C#", "Notes #2", "a+b")]
    assert spelled == ["c", "cpp", "c-sharp", "notes-2", "a-b"]
