"""Agents on call, as the node runs them: the queue, runners and their reports, dialogs and errands."""
