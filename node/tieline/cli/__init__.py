"""The `tieline` command. It holds no rule, never opens the database, and imports neither grpc nor the MCP SDK."""
