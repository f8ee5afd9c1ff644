"""Where a hook or the bridge tells of a fault. Its own output belongs to the harness."""

import time

from tieline.errors import TielineError
from tieline.home import Home


def log(source: str, fault: str) -> None:
    try:
        try:
            home = Home()
        except TielineError:  # It may use no profile, and the fault says why.
            home = Home.given()
        home.make()
        with open(home.log, "a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} WARNING {source}: {fault[:1000]}\n")
    except Exception:
        pass  # There is nowhere left to say it.
