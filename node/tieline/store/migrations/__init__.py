"""The schema, as the steps that made it. A released one is never edited."""
