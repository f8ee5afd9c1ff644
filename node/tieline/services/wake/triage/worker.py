"""The local model's process. It ends when its input does, so it never outlives the node."""

import functools
import json
import sys
from typing import TYPE_CHECKING

from tieline.services.wake.triage.backend import TriageError
from tieline.services.wake.triage.model import locate, require_extra

if TYPE_CHECKING:
    from tieline.services.wake.triage.judge import Judge


def main(model: str) -> None:
    # A failure is not cached, so a model that appears later is used with no restart.
    @functools.cache
    def load() -> "Judge":
        require_extra()
        from tieline.services.wake.triage.embedding import Embedder
        from tieline.services.wake.triage.judge import Judge

        return Judge(Embedder(locate(model)))

    for line in sys.stdin.buffer:
        question = json.loads(line)
        answer: dict[str, object]
        try:
            answer = {"rule_out": sorted(load().rule_out(question["text"], question["seats"]))}
        except TriageError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
