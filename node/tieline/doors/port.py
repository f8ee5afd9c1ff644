"""The loopback port, which serves the page, curl and MCP over HTTP."""

from dataclasses import dataclass

from tieline.errors import Unavailable


@dataclass(frozen=True)
class Port:
    number: int  # 0 if it could not be had.
    fault: str = ""

    def url(self) -> str:
        if not self.number:
            raise Unavailable(self.fault)
        return f"http://127.0.0.1:{self.number}"
