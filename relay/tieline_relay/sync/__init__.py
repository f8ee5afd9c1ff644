"""Lanes, parcels, cards and carriers. Nothing here touches a socket, a disk or a clock."""
