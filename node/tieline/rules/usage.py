"""What a run has used, in words. What its agent did not report is unknown, and never zero."""

from tieline_proto.node_pb2 import Usage


def words(usage: Usage) -> str:
    tokens = f"{usage.tokens:,.0f} tokens" if usage.HasField("tokens") else "tokens unknown"
    cost = money(usage.cost, usage.currency) if usage.HasField("cost") else "cost unknown"
    return f"{tokens}, {cost}"


def money(amount: float, currency: str = "") -> str:
    figure = "under 0.01" if 0 < amount < 0.005 else f"{amount:,.2f}"
    return f"{figure} {currency}".strip()
