"""Puts an agent that speaks the Agent Client Protocol on a seat. It is an ordinary client of the node."""
