from tests.harness.clients import Bridge, Session
from tests.support.machines import until


def test_only_an_admins_machine_sees_a_users_prompt(lab):
    desk, box, member = lab.mesh("desk", "box", "member")
    guest = lab.machine("guest")
    guest.call("Join", code=desk.call("Invite", host="guest", role="guest", rooms=["main"])["code"])
    session = Session(box, "first")
    session.hook("UserPromptSubmit", prompt="Mend the login")
    name, later = (each.replace("#", "@box#") for each in (session.name, box.seat("web#later").name))
    for machine, focus in [(desk, "Mend the login"), (member, None), (guest, None)]:
        until(lambda m=machine: later in m.operator().seats(), "a card from after the prompt")
        assert machine.operator().seats()[name]["focus"] == focus


def test_a_lost_machines_seat_is_unknown_and_an_agent_that_starts_there_brings_its_mail_whole(lab):
    desk, box = lab.mesh("desk", "box")
    peer, session = desk.seat("web#peer"), Session(box, "first")
    name = session.name.replace("#", "@box#")
    until(lambda: peer.seats().get(name, {}).get("liveness") == "live", "the remote seat")
    box.kill()
    until(lambda: peer.seats()[name]["liveness"] == "unknown", "the loss of contact", timeout=200)
    assert "as of" in peer.words("Agents") and not peer.seats()[name]["wakeable"]

    words = "naïve 語 " * 640 + "THE END"
    peer.send("REQUEST", words, tldr="Long", to=[name])
    session.process.kill()
    session.process.wait()
    bridge = Bridge(box, "claude", **Session(box, "first").env)
    assert "remote" in bridge.use("wait")
    assert f"\n> {words}\n" in bridge.use("inbox") + "\n"
