"""One job each. Services are synchronous and run inside a store transaction, unless they are `async`."""
