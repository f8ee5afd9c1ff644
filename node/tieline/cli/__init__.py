"""The `tieline` command. It holds no rule, never opens the database, and does not import grpc."""
