"""What a device, a link and a parcel cost. docs/scaling.md gives the method and the figures."""
