"""Where a list of messages that is sent again goes on from what is known of its conversation."""

from difflib import SequenceMatcher

# Fewer equal messages in the midst of a conversation may be a stock exchange that is said again.
_TELLING = 3


def overlap(stored: list[str], given: list[str], is_answered: bool) -> int:
    """How many of the given messages, from the first on, are old."""
    best = end = 0
    for place in (place for place, key in enumerate(given) if [key] == stored[-1:]):
        pairs = zip(reversed(given[: place + 1]), reversed(stored), strict=False)
        run = next((n for n, (x, y) in enumerate(pairs) if x != y), min(place + 1, len(stored)))
        # The list has grown, and may have lost its head or have a summary there.
        if run > best and (run > 1 or not place or len(stored) == 1):
            best, end = run, place + 1
    if end:
        return end
    # Or it goes on from an earlier point, as when an answer is generated again.
    for here, there, length in SequenceMatcher(None, stored, given, autojunk=False).get_matching_blocks():
        begins_alike = not (here or there) and length < len(given) and (length > 1 or not is_answered)
        if length >= _TELLING or begins_alike or (end and there == end):
            end = there + length
    return end
