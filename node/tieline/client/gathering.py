"""Waits for asks until each has ended or needs its sender, and makes a plain result of each."""

from typing import Any

from tieline import local
from tieline.client.channel import Channel
from tieline.client.values import Result
from tieline_proto import node_pb2 as api


def results(channel: Channel, ids: list[str], timeout: float) -> list[Result]:
    def call(method: str, **fields: Any) -> Any:
        (answer,) = channel.answers(
            method, lambda: fields | ({"timeout": left()} if method == "Gather" else {})
        )
        return answer

    left, done = local.remaining(timeout), dict[str, Result]()
    while waiting := [each for each in dict.fromkeys(ids) if each not in done]:
        gathered: api.Gathered = call("Gather", ids=waiting)
        # Two ids are one ask if one was reassigned as the other.
        asks = gathered.asks if len(gathered.asks) == len(waiting) else None
        for place, each in enumerate(waiting):
            ask = asks[place] if asks else call("Gather", ids=[each], later=True).asks[0]
            if (word := _last_word(ask, gathered)) or ask.state != "open":
                done[each] = _result(ask, call("Show", id=word) if word else api.Entry())
    call("MarkRead", ids=[result.id for result in done.values() if result.id])
    return [done[each] for each in ids]


def _last_word(ask: api.Trace, gathered: api.Gathered) -> str:
    """The answer that gave the ask its outcome or, if it is open, the entry that needs its sender."""
    answers = [each for each in ask.recipients if each.answer]
    if ask.state != "open":
        return next((each.answer for each in answers if each.outcome == ask.outcome), "")
    ended = {each.answer for each in answers if each.outcome != "blocked"}
    about_it = (entry for entry in gathered.answers if ask.id in (entry.re, entry.thread))
    return next((entry.id for entry in about_it if entry.id not in ended), "")


def _result(ask: api.Trace, entry: api.Entry) -> Result:
    return Result(
        ask=ask.id,
        state=ask.state,
        outcome=ask.outcome or None,
        text=entry.text,
        id=entry.id or None,
        sender=entry.sender or None,
        commit=entry.commits.commit or None,
    )
