"""The socket that a project's containers mount."""

import json
import shlex

from tieline.afar import SOCKET_NAME
from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text.voice import Voice
from tieline.errors import Forbidden
from tieline.rules.authority import Kind
from tieline_proto import node_pb2 as api

_MOUNTED = "/run/tieline"


def mounting(result: api.ContainerSocket, _: Voice) -> str:
    if not result.socket:
        return f"The socket for the containers of {result.project} is closed."
    mount, inside = (
        f"type=bind,source={result.folder},target={_MOUNTED},readonly",
        f"{_MOUNTED}/{SOCKET_NAME}",
    )
    return "\n".join(
        [
            f"Containers of {result.project} reach this node at {result.socket}.",
            "Mount its folder, and run `tieline install` inside. For `docker run`:",
            f"  --mount {shlex.quote(mount)} -e TIELINE_SOCKET={inside}",
            "For devcontainer.json:",
            f'  "mounts": [{json.dumps(mount, ensure_ascii=False)}],',
            f'  "containerEnv": {{"TIELINE_SOCKET": "{inside}"}}',
        ]
    )


async def _container(on: Invocation, asked: api.ContainerRequest) -> api.ContainerSocket:
    if not (project := on.seat.project):
        raise Forbidden("The operator has no project. Run this in the project's folder, as a plain shell.")
    if asked.close:
        await on.node.containers.close(project)
        return api.ContainerSocket(project=project)
    path = await on.node.containers.open(project)
    return api.ContainerSocket(project=project, socket=str(path), folder=str(path.parent))


ROWS = (
    Method(
        "Container",
        Runs.STEPS,
        _container,
        mounting,
        Kind.AGENT,
        logged=lambda asked: f"{'closed' if asked.close else 'opened'} a project's socket for containers",
    ),
)
