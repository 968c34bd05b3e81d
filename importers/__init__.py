"""A module for each log format, and the helpers that they share: fields, times, blocks, shell and tools."""
