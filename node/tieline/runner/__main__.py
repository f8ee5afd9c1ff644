"""`python -m tieline.runner KEY LAUNCH`, as the node starts it."""

import os
import sys


def main() -> None:
    # It is no child of the node, so that whatever ends the node and its children leaves the work alone.
    if pid := os.fork():
        print(pid, flush=True)
        os._exit(0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    import asyncio

    from tieline.home import Home
    from tieline.runner.start import launched

    asyncio.run(launched(Home.given(), sys.argv[1], int(sys.argv[2])))


if __name__ == "__main__":
    main()
