from tests.harness.clients import Bridge, Session
from tests.support.machines import until


def test_a_guest_sees_that_a_seat_is_busy_but_never_its_users_prompt(lab):
    desk, box = lab.mesh("desk", "box")
    guest = lab.machine("guest")
    guest.call("Join", code=desk.call("Invite", host="guest", role="guest", rooms=["main"])["code"])
    session = Session(desk, "first")
    session.hook("UserPromptSubmit", prompt="Mend the login")
    for machine, focus in [(box, "Mend the login"), (guest, None)]:
        name = session.name.replace("#", "@desk#")
        until(lambda m=machine, n=name: m.operator().seats().get(n, {}).get("activity") == "busy", "the card")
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
