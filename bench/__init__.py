"""Benchmarks and the soak. docs/performance.md has their method and figures."""

import os
import resource

# Some of them hold a thousand links in their own process, and start others meanwhile.
QUIET_GRPC = {"GRPC_VERBOSITY": "NONE", "GRPC_ENABLE_FORK_SUPPORT": "0"}
os.environ.update(QUIET_GRPC)
_MOST_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(_MOST_FILES, 10_240), _MOST_FILES))
