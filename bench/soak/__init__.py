"""Three nodes and a relay under traffic, while processes die and the network fails."""
