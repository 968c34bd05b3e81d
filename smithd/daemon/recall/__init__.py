"""The pieces of the past that bear on a question."""
