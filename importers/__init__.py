"""The log formats. Each is a module or a small package whose `FORMAT` is named in pyproject.toml.

`common/` is no format: it holds what they share.
"""
