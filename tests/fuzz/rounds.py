"""Many cases on one stage, as making a stage and reading all of it costs far more than a case does.

A case is a list of steps, so the cases of a round, joined, are one case that repeats it.
"""

import asyncio
from contextlib import ExitStack, contextmanager


class Rounds:
    def __init__(self, target):
        self.target = target
        self.played = self.passed = 0  # Cases, and those of them that got past the signature checks.
        self._stack, self._play, self._cases = ExitStack(), None, []

    def play(self, case):
        """Gives a fault and the steps that led to it, if there is one."""
        self.played += 1
        self._cases.append(case)
        try:
            self._play = self._play or self._stack.enter_context(self.target.stage())
            self.passed += bool(self._play(case))
        except Exception as error:
            return self.end(error)
        return self.end() if len(self._cases) == self.target.ROUND else None

    def end(self, error=None):
        cases, self._cases, self._play = self._cases, [], None
        try:
            self._stack.__exit__(error and type(error), error, None)
        except Exception as later:
            error = error or later
        return error and (error, [step for case in cases for step in case])

    def shrunk(self, steps, kind):
        """As few of the steps as still end in that kind of error."""
        size = len(steps) // 2
        while size:
            for at in reversed(range(0, len(steps), size)):
                if self._fails(fewer := steps[:at] + steps[at + size :], kind):
                    steps = fewer
            size //= 2
        return steps

    def _fails(self, steps, kind):
        try:
            check(self.target, steps)
        except Exception as error:
            return type(error) is kind
        return False


def check(target, case):
    """One case, on a stage of its own."""
    with target.stage() as play:
        play(case)


@contextmanager
def on_a_loop(staging):
    """Makes a stage of an asynchronous context manager that gives a coroutine function."""
    with asyncio.Runner() as runner:
        run = runner.get_loop().run_until_complete
        play = run(staging.__aenter__())
        try:
            yield lambda case: run(play(case))
        except Exception as error:
            run(staging.__aexit__(type(error), error, error.__traceback__))
            raise
        run(staging.__aexit__(None, None, None))
