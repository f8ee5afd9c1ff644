"""The first release's word index is made anew, so what it could not find is found."""

from tests.release.old import upgrade

TEXTS = {
    "移行": "決済サービスの移行は明日です",
    "lodz": "Łódź is down",
    "C++": "Port it to C++",
    "plan": "Plan C",
}


def test_a_store_of_the_first_release_is_searched_in_any_script_and_in_code(lab, old):
    desk = old.machine(lab, "desk")
    ids = {text: desk.json("send", "FACT", text)["id"] for text in TEXTS.values()}
    assert desk.json("search", "移行")["entries"] == []
    upgrade(desk)
    for words, text in TEXTS.items():
        for typed in words, ids[text]:
            assert [entry["text"] for entry in desk.json("search", typed)["entries"]] == [text]
