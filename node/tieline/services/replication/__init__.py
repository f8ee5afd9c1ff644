"""Joins a node's journal, intake and cards to the protocol between machines."""

from tieline.services.replication.replica import Replication

__all__ = ["Replication"]
