"""A CI job at one relay process, and its machine at another."""

from tests.support.jobs import Job
from tests.support.relays import Relay
from tieline_relay.pairing import codes


def test_a_jobs_question_and_its_answer_cross_between_two_processes(lab, url):
    relay, desk = Relay(lab, database=url), lab.machine()
    sibling, dev = Relay(lab, "--address", relay.listen, database=url), desk.seat("api#dev")
    desk.call("Adopt", code=relay.code)
    code = codes.read_code(codes.Kind.JOB, desk.call("Invite", host="ci", jobs=["api"])["code"])
    code.contacts[0].addresses[:] = [sibling.listen]
    terms = code.secret, code.device.hex(), code.expires, code.contacts, code.mesh.hex(), code.targets
    waiting = dev.spawn("wait", "--once")
    asking = Job(lab, codes.write_code(codes.Kind.JOB, *terms)).spawn("ask", "api", "Which port?")
    waiting.communicate()
    dev.reply(dev.inbox()[0]["id"], "8080")
    assert "> 8080" in asking.communicate()[0]
