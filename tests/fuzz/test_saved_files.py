"""Settings and stdin as people save and paste them."""

import pytest

from tieline import Invalid, settings

NOTE = "Résumé:\n\n  port = 7447\t \nDone.\n"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ('# Mine\nhost =\u00a0"desk"\n', r"line 2.*'host =\\xa0"),
        ("host = \u201cdesk\u201d\n", "line 1.*\u201cdesk"),
        ('loop_limit = 1\nhost = "desk', "in 'host = \"desk'"),
        ('ca_file = "a\\u0000"', "no NUL"),
        ("#" * 100_001, "past the limit"),
    ],
    ids=["no-break space", "curly quotes", "open quote", "NUL", "size"],
)
def test_a_settings_file_that_cannot_be_read_shows_why(tmp_path, saved, cause):
    (path := tmp_path / "config.toml").write_text(saved, encoding="utf-8")
    with pytest.raises(Invalid, match=cause):
        settings.load(str(path), {})


def test_stdin_is_kept_as_it_is_but_for_a_bom_and_is_shown_with_plain_line_ends(lab):
    writer = lab.machine().seat("web#lead")
    shown = set()
    for saved in NOTE, NOTE.replace("\n", "\r\n"), NOTE.replace("\n", "\r"):
        sent = writer.json("send", "FACT", "-", stdin=saved.encode("utf-8-sig"))
        assert writer.call("Show", id=sent["id"])["text"] == saved
        shown.add(writer.words("Show", id=sent["id"]).partition("\n")[2])
    assert shown == {"> Résumé:\n> \n>   port = 7447\t \n> Done."}
