"""Words for a terminal and for a model. Whatever a peer wrote is quoted or escaped."""

from tieline.doors.text.voice import SHELL, Voice

__all__ = ["SHELL", "Voice"]
