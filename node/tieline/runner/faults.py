"""Why a turn did not end well. Each text is a sentence for the asker."""


class Failed(Exception):
    """A second try may fare better."""


class GaveUp(Exception):
    """A second try would end the same way."""


class Limited(Exception):
    """The provider's usage limit was reached. `wait` is in seconds, and 0 if the agent did not say."""

    def __init__(self, message: str, wait: float) -> None:
        super().__init__(message)
        self.wait = wait
