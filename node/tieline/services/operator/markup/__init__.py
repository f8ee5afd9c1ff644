"""Markdown and code as trees of harmless elements, which the page builds without parsing any markup."""
