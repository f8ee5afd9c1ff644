"""One adapter a harness: its settings files, its hook events, and how it is woken."""

from tieline.harness.session.origins import identify

__all__ = ["identify"]
