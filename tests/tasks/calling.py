from tieline.doors.callers import Caller
from tieline.doors.methods import METHODS


def call(agent, method, **fields):
    """Any method, as a door runs it, for a seat of the bus."""
    row = METHODS[method]
    return agent.node.api.call(row, Caller(agent._seat), row.request_type(**fields))
