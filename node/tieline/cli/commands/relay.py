"""`tieline relay`. It needs no node, and loads the relay only when it runs."""

import logging
import os
import re
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from tieline import durations, errors, version
from tieline.cli import frame
from tieline.cli.frame import Arguments, Json, arg, command, duration, flag, one_of, path, several, show
from tieline.home import Home
from tieline.rules.entries import stamp
from tieline_relay import limits
from tieline_relay.errors import MeshError

if TYPE_CHECKING:
    from tieline_relay.service.process import Showing
    from tieline_relay.service.storage import Storage

GROUP = "Machines"

_UNITS = "BKMGT"
_SERVING_FLAGS = ("address", "cert", "key", "behind_proxy", "behind_balancer", "metrics")


def size(typed: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *([KMGT]?)(?:I?B)?", typed.strip().upper())
    count = int(float(match[1]) * 1024 ** _UNITS.index(match[2] or "B")) if match else 0
    if not 1 << 20 <= count <= 1 << 50:
        raise frame.wrong_value(f"{typed[:32]!r} is not a size from 1M to 1024T, such as 500M or 4G")
    return count


def _spoken(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{round(count / 1024**power, 1):g}{_UNITS[power]}"


@command(
    one_of(
        arg("--listen", metavar="ADDR", help="serve on this address, in the foreground"),
        flag("--new-code", "print a code with which one more mesh adopts the relay"),
        flag("--meshes", "list the meshes that it serves"),
        arg("--mesh", metavar="ID", help="show one mesh, or with --quota change its quota"),
        arg("--remove", metavar="ID", help="stop serving a mesh, and delete what is held for it"),
    ),
    several("--address", metavar="ADDR", help="how machines dial it; may be repeated"),
    arg("--database", metavar="URL", help="keep everything in PostgreSQL (default: $TIELINE_DATABASE)"),
    one_of(
        arg("--cert", metavar="FILE", type=path, help="serve a CA's certificate, in place of its own"),
        flag("--behind-proxy", "speak plain HTTP/2 to a proxy that ends TLS"),
    ),
    arg("--key", metavar="FILE", type=path, help="the key of --cert"),
    flag("--behind-balancer", "leave limits by address to a load balancer that passes TCP"),
    arg("--metrics", metavar="ADDR", help="serve /metrics and /ready over HTTP"),
    arg("--quota", metavar="SIZE", type=size, help="what a mesh may leave in the spool (default 4G)"),
    arg("--valid", metavar="D", type=duration, default=limits.CODE_LIFE, help="a code's life (default 15m)"),
)
def relay(args: Arguments) -> None:
    """Run a relay, which carries parcels that it cannot read.

    Until a mesh adopts it, it prints a code for `tieline adopt`.
    """
    _check(args)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    try:
        with closing(_storage(args)) as storage:
            (_manage if args.listen is None else _serve)(args, storage)
    except MeshError as error:
        raise errors.Unavailable(str(error)) from error


def _check(args: Arguments) -> None:
    if args.listen is None:
        if not (args.new_code or args.meshes or args.mesh is not None or args.remove is not None):
            args.usage_error("Say where to listen, as in --listen 0.0.0.0:7447")
        for name in _SERVING_FLAGS:
            if getattr(args, name):
                args.usage_error(f"--{name.replace('_', '-')} goes with --listen")
    if args.quota and (args.meshes or args.remove):
        args.usage_error("--quota goes with --listen, --new-code or --mesh")
    if bool(args.cert) != bool(args.key):
        args.usage_error("--cert and --key go together")
    if (args.behind_proxy or args.behind_balancer) and not args.address:
        args.usage_error("Machines dial what stands in front of the relay: give its address with --address")


def _storage(args: Arguments) -> "Storage":
    from tieline_relay.postgres.opening import in_database
    from tieline_relay.service.storage import FolderStorage

    variable = os.environ.get("TIELINE_DATABASE", "").strip()
    if args.database is not None or variable:
        return in_database(variable if args.database is None else args.database)
    home = Home()
    folder = Path(home.file("relay"))
    if args.listen is None and not folder.exists():
        raise errors.NotFound(
            f"No relay has run in {home.path}. Give the relay's TIELINE_HOME or --database."
        )
    home.make()
    return FolderStorage(folder)


def _serve(args: Arguments, storage: "Storage") -> None:
    import uvloop

    from tieline_relay.log import JsonLines
    from tieline_relay.net.tls import Certificate
    from tieline_relay.service.process import Options, serve

    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    # gRPC reports it as an error when a dialler that gave up is no longer there to be answered.
    handler.addFilter(lambda record: not record.getMessage().startswith("ExecuteBatchError"))
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    options = Options(
        args.listen,
        tuple(args.address),
        certificate=Certificate.issued(Path(args.cert), Path(args.key)) if args.cert else None,
        behind_proxy=args.behind_proxy,
        behind_balancer=args.behind_balancer,
        metrics=args.metrics or "",
        quota=args.quota or limits.MESH_QUOTA,
        valid=args.valid,
        software=version.__version__,
    )
    uvloop.run(serve(options, storage, lambda showing: _announce(args, showing)))


def _announce(args: Arguments, showing: "Showing") -> None:
    result: Json = {"address": showing.addresses[0], "addresses": showing.addresses}
    lines = [f"Relay at {', '.join(showing.addresses)}."]
    if showing.metrics:
        result["metrics"] = showing.metrics
        lines.append(f"Metrics at http://{showing.metrics}/metrics.")
    if showing.code:
        result |= {"code": showing.code, "expires_at": stamp(showing.expires_at)}
        lines.append(_adopting(args, showing.code))
    show(args, result, "\n".join(lines))


def _adopting(args: Arguments, code: str) -> str:
    return (
        f"Within {durations.spoken(args.valid)}, run this on an admin's machine:\n\n  tieline adopt {code}\n"
    )


def _manage(args: Arguments, storage: "Storage") -> None:
    from tieline_relay.service import tenants

    if args.new_code:
        code, expires_at = tenants.new_code(storage.store, args.quota or limits.MESH_QUOTA, args.valid)
        words = _adopting(args, code) if sys.stdout.isatty() else code
        return show(args, {"code": code, "expires_at": stamp(expires_at)}, words)
    if args.remove is not None:
        tenants.remove(storage, mesh := tenants.find(storage, args.remove))
        return show(args, {"removed": mesh}, f"Mesh {mesh} is no longer served.")
    meshes = sorted(storage.store.meshes()) if args.meshes else [tenants.find(storage, args.mesh)]
    if args.quota:
        storage.store.set_quota(meshes[0], args.quota)
    found = [tenants.describe(storage, mesh) for mesh in meshes]
    lines = [
        f"{each.mesh}  {each.linked} of {each.devices} devices linked  spool"
        f" {_spoken(each.spool_bytes)} of {_spoken(each.quota_bytes)}  admins: {', '.join(each.admins)}"
        for each in found
    ]
    return show(
        args, {"meshes": [*map(asdict, found)]}, "\n".join(lines) or "No mesh has adopted this relay."
    )
