"""A CI job and a project on call."""

import pytest

from tests.support.jobs import Job
from tests.support.machines import until
from tieline import Forbidden


def test_a_job_starts_an_agent_only_once_the_boxs_owner_has_named_it(lab, boxes):
    laptop, machine = lab.mesh("laptop", "box")
    machine.up("--listen", "127.0.0.1:0")
    box = boxes(machine)
    box.add("--for", "laptop")
    box.will(port=[["answer", "8080"]])
    until(lambda: laptop.call("Peers")["peers"][0]["addresses"], "the box's listener")
    until(lambda: any(seat["on_call"] for seat in laptop.operator().seats().values()), "the box's card")
    job = Job(lab, laptop.call("Invite", host="ci", jobs=["api@box"])["code"])
    laptop.down()

    with pytest.raises(Forbidden, match="ci lacks the power `start` for api on box"):
        job.ask("Which port?")
    assert not box.events("start")
    box.add("--for", "laptop,ci")
    assert job.ask("Which port?", timeout=100)["text"].startswith("8080")
