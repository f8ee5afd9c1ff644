"""What doors and the daemon use of agents on call."""

from dataclasses import dataclass

from tieline.services.oncall.commands import Commands
from tieline.services.oncall.dialogs import Dialogs
from tieline.services.oncall.dispatch import Dispatch
from tieline.services.oncall.projects import Projects
from tieline.services.oncall.reports import Reports


@dataclass
class OnCall:
    projects: Projects
    commands: Commands
    dialogs: Dialogs
    reports: Reports
    dispatch: Dispatch

    def sweep(self) -> None:
        self.dispatch.watch_over()
        self.dialogs.sweep()
