"""What every door opens onto."""

from dataclasses import dataclass

from tieline.errors import Unavailable
from tieline.home import Home
from tieline.services.core import Core
from tieline.services.mesh.mesh import Mesh
from tieline.services.upkeep.machine import Machine


@dataclass
class Node:
    home: Home
    core: Core
    mesh: Mesh
    machine: Machine
    port: int = 0  # The loopback port, or 0 if it could not be had.
    port_fault: str = ""

    def url(self) -> str:
        if not self.port:
            raise Unavailable(self.port_fault)
        return f"http://127.0.0.1:{self.port}"
