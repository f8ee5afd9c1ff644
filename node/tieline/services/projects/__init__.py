"""Which repository each seat works in, here and on other machines."""
