"""Taking secrets out of text before it is stored.

That cannot be undone, so only literal values that look secret go, and never an expression.
"""

from smithd.masking.masker import MARKER, Masker, masker_for

__all__ = ["MARKER", "Masker", "masker_for"]
