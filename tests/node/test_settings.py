import pytest

from tieline import Invalid, durations, settings

CLEAN = (
    'host = "café"\nsend_budget = 5\nring_timeout = "2m"\nrooms = ["main", "ops"]\nshare_prompts = false\n'
)


def load(tmp_path, data, **environment):
    (tmp_path / "config.toml").write_bytes(data)
    return settings.load(str(tmp_path / "config.toml"), environment)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", " \t\n\n  ").encode(),
        CLEAN.strip().encode(),
        CLEAN.replace("send_budget = 5", 'Send-Budget = " 5 "').replace("2m", "2 M").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    clean = load(tmp_path, CLEAN.encode())
    assert load(tmp_path, saved) == clean and (clean.send_budget, clean.ring_timeout) == (5, 120)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (b"send_buget = 5", "Did you mean send_budget"),
        (b"send_budget = -1", "whole number"),
        (b"send_budget = 1\nSEND_BUDGET = 2", "twice"),
        (b'ring_timeout = "soon"', "duration"),
        (b'triage = "maybe"', '"off", "local" or "command"'),
        (b"host = 7", "a string"),
        (b'rooms = ["main", "+++"]', "rooms in .* each with a letter"),
        (b"share_prompts = 2", "true or false"),
        (b"send_budget = true", "whole number"),
        (b"[node", "Cannot read"),
    ],
)
def test_a_broken_file_names_its_cause(tmp_path, saved, cause):
    with pytest.raises(Invalid, match=cause):
        load(tmp_path, saved)


def test_a_variable_outranks_the_file(tmp_path):
    assert load(tmp_path, CLEAN.encode(), TIELINE_SEND_BUDGET=" 0 ").send_budget == 0
    with pytest.raises(Invalid, match="TIELINE_LOOP_LIMIT"):
        load(tmp_path, b"", TIELINE_LOOP_LIMIT="many")


@pytest.mark.parametrize("typed", ["main ops", "main,ops", " main, ops, "])
def test_a_list_may_be_one_string(tmp_path, typed):
    assert load(tmp_path, f'rooms = "{typed}"'.encode()).rooms == ("main", "ops")


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_change_keeps_the_files_mode_and_its_link(tmp_path, mode):
    (kept := tmp_path / "dotfile").write_text("# mine\n")
    kept.chmod(mode)
    (link := tmp_path / "config.toml").symlink_to(kept)
    settings.remember(str(link), {"listen": "0.0.0.0:7447"})
    assert link.is_symlink() and kept.stat().st_mode & 0o777 == mode and "7447" in kept.read_text()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90s", 90), (" 10M ", 600), ("2h", 7200), ("7d", 604_800), ("1h 30m", 5400), ("1.5", 1.5)],
)
def test_durations(typed, seconds):
    assert durations.parse(typed) == seconds


@pytest.mark.parametrize("typed", ["", "m", "-1s", "1y", "nan", "9" * 30 + "d", "1" * 60 + "x"])
def test_what_is_no_duration_is_refused(typed):
    with pytest.raises(Invalid, match="duration"):
        durations.parse(typed)


def test_the_triage_settings_that_the_first_release_wrote_still_load(tmp_path):
    found = load(tmp_path, b'triage = "local"\ntriage_model = "/models/mini"\ntriage_timeout = 5.0\n')
    assert found == settings.Settings(triage="local", triage_timeout=5)
