"""Real harnesses in a terminal on the box, and their dialogs answered at the desk."""

import json

import pytest

from tests.harness.programs import Claude, Codex, Gemini, OpenCode

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def box(sandbox, user):
    made = sandbox.user("box")
    user.tieline("up", "--listen", "127.0.0.1:7400")
    made.tieline("join", user.tieline("invite", "box")["code"])
    made.tieline("trust", "desk", "--allow", "approve")
    return made


def dialogs(desk):
    return desk.tieline("pending", "--operator")["dialogs"]


def listed(desk, agent, command, *, answerable=True):
    def found():
        return [one for one in dialogs(desk) if command in one["input"] and one["answerable"] == answerable]

    (dialog,) = agent.until(found, f"{command} at the desk")
    assert agent.name in dialog["where"].lower() and "box, terminal /dev/" in dialog["where"]
    return dialog["id"]


def answered(agent, command, answer):
    """What the model was told of the command."""

    def cause():
        agent.prompt(f"Please {command}")
        answer(command)

    return agent.after(cause, agent.risk(command))[-1].news


def is_answered_from_afar(desk, agent):
    def approve(command):
        assert desk.tieline("approve", listed(desk, agent, command))["state"] == "approved"

    def deny(command):
        assert desk.tieline("deny", listed(desk, agent, command), "Not on a Friday")["state"] == "denied"

    answered(agent, "touch allowed", approve)
    assert "Not on a Friday" in answered(agent, "touch refused", deny)
    assert (agent.folder / "allowed").exists() and not (agent.folder / "refused").exists()
    assert not dialogs(desk)


def comes_too_late(desk, agent, dialog):
    agent.until(lambda: not dialogs(desk), "the dialog leave the desk's list")
    assert "already closed" in desk.run("bash", "-c", f"! tieline approve {dialog} 2>&1")


@pytest.mark.parametrize("program", [Claude, OpenCode])
def test_a_dialog_is_answered_from_another_machine_or_at_the_keyboard_whichever_is_first(user, box, program):
    agent = program(box, "api").start()
    is_answered_from_afar(user, agent)

    def at_the_keyboard(command):
        dialog = listed(user, agent, command)
        agent.shows(agent.dialog)
        agent.close_dialog("Enter")
        comes_too_late(user, agent, dialog)  # The command still runs, so no hook has told of it.
        (agent.folder / "go").touch()

    (agent.folder / "hold.sh").write_text("until [ -e go ]; do sleep 0.2; done")
    answered(agent, "touch typed && sh hold.sh", at_the_keyboard)
    assert (agent.folder / "typed").exists()

    agent.will(agent.risk("touch escaped"))
    agent.prompt("One more")
    dialog = listed(user, agent, "touch escaped")
    agent.shows(agent.dialog)
    agent.close_dialog("Escape")
    comes_too_late(user, agent, dialog)
    assert not (agent.folder / "escaped").exists()


def test_codex_waits_for_an_answer_from_afar_only_while_the_person_is_away(user, box):
    codex = Codex(box, "api").start()

    def at_the_keyboard(command):
        codex.shows(codex.dialog)
        dialog = listed(user, codex, command, answerable=False)
        assert "only in its window" in user.run("bash", "-c", f"! tieline approve {dialog} 2>&1")
        codex.close_dialog("Enter")

    def come_back(command):
        listed(user, codex, command)
        codex.shows("Type anything to answer here")
        assert codex.dialog not in codex.screen()

        def is_handed_back():
            codex.press("BSpace")
            return not any(one["answerable"] for one in dialogs(user))

        codex.until(is_handed_back, "the hook let go")
        at_the_keyboard(command)

    answered(codex, "touch present", at_the_keyboard)
    box.tieline("away")
    is_answered_from_afar(user, codex)
    answered(codex, "touch back", come_back)
    assert (codex.folder / "present").exists() and (codex.folder / "back").exists()

    def after_a_long_silence(_):
        terminal = box.tmux("display-message", "-p", "-t", codex.window, "#{pane_tty}").strip()
        box.run("touch", "-a", "-d", "10 minutes ago", terminal)
        return codex.risk("touch late")

    def approve():
        codex.prompt("Go on alone")
        user.tieline("approve", listed(user, codex, "touch late"))

    codex.after(approve, after_a_long_silence)
    assert (codex.folder / "late").exists()


def test_a_background_subagents_dialog_still_reaches_the_keyboard(user, box):
    claude = Claude(box, "api").start()
    claude.script.subagent("Make a file", claude.risk("touch helped"), "Made.")
    delegation = claude.delegate("Make a file")
    delegation.arguments["run_in_background"] = True
    claude.will(delegation, claude.shell("sleep 4"))  # Its parent's turn ends while the dialog is open.
    claude.prompt("Delegate")
    claude.shows(claude.dialog)
    claude.shows("Waiting for 1 background agent")
    assert dialogs(box)
    (dialog,) = claude.until(lambda: dialogs(user), "the dialog at the desk")
    assert json.loads(dialog["input"])["command"] == "touch helped"
    claude.close_dialog("Enter")
    claude.until(lambda: (claude.folder / "helped").exists() and not dialogs(user), "the command")


def test_geminis_dialog_is_listed_with_where_its_window_is(user, box):
    gemini = Gemini(box, "api").start()

    def at_the_keyboard(command):
        listed(user, gemini, command, answerable=False)
        gemini.shows(gemini.dialog)
        gemini.close_dialog("Enter")

    answered(gemini, "touch typed", at_the_keyboard)
    gemini.until(lambda: not dialogs(user), "the dialog leave the desk's list")
