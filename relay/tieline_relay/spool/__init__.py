"""Where a carrier keeps other devices' parcels and cards."""
