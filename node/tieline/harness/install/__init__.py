"""Adding tieline to a harness's settings, checking that, and taking it out."""
