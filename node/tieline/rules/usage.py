"""Runs and what they have used, in words. What an agent did not report is unknown, and never zero."""

from collections import Counter

from tieline_proto.node_pb2 import OnCallProject, Run, Usage


def words(usage: Usage) -> str:
    tokens = f"{usage.tokens:,.0f} tokens" if usage.HasField("tokens") else "tokens unknown"
    cost = money(usage.cost, usage.currency) if usage.HasField("cost") else "cost unknown"
    return f"{tokens}, {cost}"


def money(amount: float, currency: str = "") -> str:
    figure = "under 0.01" if 0 < amount < 0.005 else f"{amount:,.2f}"
    return f"{figure} {currency}".strip()


def standing(run: Run) -> str:
    """Its latest outcome once it rests, and until then its state."""
    return run.outcome if run.outcome and run.state in ("idle", "closing", "ended") else run.state


def of_day(project: OnCallProject) -> str:
    counts = ", ".join(f"{n} {word}" for word, n in Counter(map(standing, project.runs)).items())
    cost = f"cost {money(project.cost)}" if project.HasField("cost") else "cost unknown"
    if not (counts or project.starts):
        return "Nothing has run in 24 hours."
    return (
        f"In 24 hours: {counts or 'no run'}; {project.starts} of {project.terms.daily_starts} starts, {cost}."
    )
