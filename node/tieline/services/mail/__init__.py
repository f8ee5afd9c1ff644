"""An entry from its draft to each inbox, and what becomes of an ask."""
