"""What every door opens onto."""

from dataclasses import dataclass, field

from tieline.doors.access import Access
from tieline.doors.containers import Containers
from tieline.doors.core import Core
from tieline.doors.hands import AllHands
from tieline.doors.port import Port
from tieline.harness.hosts import Harnesses
from tieline.harness.session.announcements import Announcements
from tieline.harness.session.subagents import Subagents
from tieline.home import Home
from tieline.services.mesh.mesh import Mesh
from tieline.services.operator.digest import Digest
from tieline.services.operator.notify.notifier import Notifier
from tieline.services.operator.notify.targets import Targets
from tieline.services.upkeep.doctor import Doctor
from tieline.services.upkeep.machine import Machine
from tieline.services.upkeep.pruning import Pruning


@dataclass
class Node:
    home: Home
    core: Core
    mesh: Mesh
    machine: Machine
    doctor: Doctor
    pruning: Pruning
    port: Port
    access: Access
    targets: Targets
    notifier: Notifier
    digest: Digest
    containers: Containers
    harnesses: Harnesses = field(default_factory=Harnesses)
    announcements: Announcements = field(default_factory=Announcements)
    hands: AllHands = field(default_factory=AllHands)
    subagents: Subagents = field(default_factory=Subagents)
