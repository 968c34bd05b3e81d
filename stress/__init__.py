"""Trials of what docs/reliability.md promises. Each module's `run` yields the rows of a table."""
