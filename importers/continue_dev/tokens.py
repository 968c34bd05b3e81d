"""A session's tokens. Its totals count all of its own requests, and newer replies also have their own."""

from smithd.formats import Usage
from smithd.model import JsonObject

from ..common.fields import as_count, as_object
from ..common.turns import Turn


def spend(turns: list[tuple[Turn, JsonObject]], totals: JsonObject) -> int:
    """Put the tokens on the turns. Return how many a fork may have copied, as its totals lack them."""
    left, start, has_counts = _counts(totals), 0, False
    spent: dict[Turn, list[int]] = {}
    for number, (turn, usage) in reversed([*enumerate(turns)]):
        counts = _counts(usage)
        # A reply with no counts, before some that have them, was written by the editor or an older version.
        is_older = has_counts and not usage and any(trace.role == "assistant" for trace in turn.traces)
        has_counts |= bool(usage)
        if totals and (is_older or counts[0] > left[0] or counts[1] > left[1]):
            start = number + 1
            break
        left = [max(total - count, 0) for total, count in zip(left, counts, strict=True)]
        # OpenAI counts cached tokens as part of the prompt, and Anthropic apart from it.
        if not counts[2]:
            cached = min(
                as_count(as_object(usage.get("prompt_tokens_details")).get("cached_tokens")), counts[0]
            )
            counts[0], counts[2] = counts[0] - cached, cached
        spent[turn] = counts
    # What is left was spent on replies with no counts, or on those that are gone.
    last = next((turn for turn in spent if any(trace.role != "user" for trace in turn.traces)), None)
    if last := last or next((turn for turn in spent if turn.traces), None):
        spent[last] = [own + rest for own, rest in zip(spent[last], left, strict=True)]
    for turn, counts in spent.items():
        turn.spend(Usage(*counts), summed=turn is last and any(left))
    return start


def _counts(usage: JsonObject) -> list[int]:
    """A reply's are spelled as the API does, and the others in camel case."""
    details = as_object(usage.get("prompt_tokens_details") or usage.get("promptTokensDetails"))
    return [
        as_count(usage.get("prompt_tokens") or usage.get("promptTokens")),
        as_count(usage.get("completion_tokens") or usage.get("completionTokens")),
        as_count(details.get("cache_read_tokens") or details.get("cachedTokens")),
        as_count(details.get("cache_write_tokens") or details.get("cacheWriteTokens")),
    ]
