"""What a harness runs: the hook, the MCP bridge and the waiter."""
