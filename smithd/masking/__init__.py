"""Taking secrets out of text before it is stored.

That cannot be undone, so only literal values that look secret go, and never an expression.
"""

from smithd.masking.calls import shown_by_call, verb_of
from smithd.masking.files import Shown
from smithd.masking.masker import MARKER, Masker, masker_for
from smithd.masking.sources import reveals_secrets

__all__ = ["MARKER", "Masker", "Shown", "masker_for", "reveals_secrets", "shown_by_call", "verb_of"]
