"""One bad envelope or failed write stops nothing else. Whatever it cost is sent again."""

import logging
from types import TracebackType

from tieline_relay.errors import PeerFault
from tieline_relay.sync.journal import NotStored

log = logging.getLogger("tieline_relay.sync")


class contained:
    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if isinstance(error, NotStored):
            log.warning("not stored: %s", error)
        elif isinstance(error, PeerFault):
            log.info("dropped: %s", error)
        return isinstance(error, NotStored | PeerFault)
