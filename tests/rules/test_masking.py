import pytest

from tieline.rules.masking import masked


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("use ghp_" + "a1B2" * 9 + " to push", "use *** to push"),
        ("key sk-ant-api03-" + "xY_z" * 8, "key ***"),
        ("AKIA" + "ABCD" * 4 + ".", "***."),
        ("commit " + "0a1b" * 10, "commit ***"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer ***"),
        ("export DB_PASSWORD='two words' and run", "export DB_PASSWORD=*** and run"),
        ('{"apiKey": "hunter2"}', '{"apiKey": ***}'),
        ("the password is hunter2", "the password is ***"),
        ("run it with --token hunter2", "run it with --token ***"),
        ("psql postgres://me:hunter2@db/app", "psql postgres://me:***@db/app"),
        ("ghp_" + "abcd" * 9, "***"),
    ],
)
def test_what_looks_like_a_credential_is_masked(text, shown):
    assert masked(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Mend the token refresh in src/auth/session_manager_factory.py",
        "Why does test_password_reset_sends_one_mail fail on python3.11?",
        "See https://example.org/docs/v2/getting-started for the 2026-12-30 release",
    ],
)
def test_ordinary_words_stay(text):
    assert masked(text) == text
