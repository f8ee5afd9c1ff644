"""Cost as the steps that SQLite takes, which no load changes."""


def steps(bus, work):
    taken, connections = [], [node.store.connection for node in bus.nodes]
    for connection in connections:
        # Compiling takes steps too, so each count starts with nothing of use among the cached statements.
        for number in range(connection.cache_stats()["size"]):
            connection.execute(f"SELECT {number}").fetchall()
        connection.set_progress_handler(lambda: bool(taken.append(1)), 1)
    try:
        work()
    finally:
        for connection in connections:
            connection.set_progress_handler(None)
    return len(taken)


def statements(bus, work):
    run = []
    for node in bus.nodes:
        node.store.connection.exec_trace = lambda *_: not run.append(1)
    try:
        work()
    finally:
        for node in bus.nodes:
            node.store.connection.exec_trace = None
    return len(run)
