"""Keeping each session's turns in the store, for all that tells what happened."""
