"""What `peers` and `doctor` say of the mesh is true when they say it."""

from tests.mesh.nodes import story


def said(node):
    return " ".join(f"{finding.text} {finding.fix}" for finding in node.mesh.findings())


@story
async def test_a_machine_that_never_came_is_not_called_out_of_contact(nodes):
    a, holder, box = await nodes("a"), await nodes("holder", listen=True), await nodes("box")
    await a.adopt(await holder.offer(), host="holder")
    code = await a.invite("box")
    await a.stop()
    await box.join(code)
    await box.stop()
    await a.start()
    await a.sync()
    assert "box was admitted, and has not come yet" in said(a) and "out of contact" not in said(a)


@story
async def test_an_earlier_meshs_recovery_key_is_not_passed_off_as_this_ones(nodes):
    a, _ = await nodes.star("a", "b")
    assert "recovery key is still here" in (await a.leave(force=True)).notices[-1]
    await a.join(await (await nodes("other", listen=True)).invite("a"))
    assert "The recovery key of an earlier mesh is still in" in said(a)
    assert not (await a.leave()).notices
