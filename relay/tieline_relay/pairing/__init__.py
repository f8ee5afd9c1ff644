"""How a device gets its token: it joins with an invite, or offers itself and is adopted."""
