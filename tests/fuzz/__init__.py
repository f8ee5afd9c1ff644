"""Fuzz targets. Each draws a readable case from bytes, and checks that tieline takes it or refuses it."""
