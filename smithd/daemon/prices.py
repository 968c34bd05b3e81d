"""List prices: those in config.toml, or else those that genai-prices has for the day of the request."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import apsw
from msgspec.structs import astuple

from smithd.config import Price
from smithd.daemon.store.values import AMONG, from_json, from_micros, to_json

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# The arguments of `Prices.of`, for the entry `e`.
COLUMNS = """e.model, e.created_at, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
    e.metadata"""
HAS_TOKENS = "(input_tokens OR output_tokens OR cache_read_tokens OR cache_write_tokens)"
# Some prices depend on the time of day, and change on the half hour.
_STEP_MICROS = 1800 * 10**6
_VARIANTS = ("speed", "service_tier")


@dataclass
class Cost:
    """`usd` is None until something has a price."""

    usd: float | None = None
    _unpriced: set[str] = field(default_factory=set)

    def add(self, model: str | None, usd: float | None) -> None:
        if usd is None:
            self._unpriced.add(model or "unknown")
        else:
            self.usd = (self.usd or 0) + usd

    @property
    def fields(self) -> dict[str, Any]:
        """As results have them."""
        return {"cost_usd": self.usd and round(self.usd, 6), "unpriced": sorted(self._unpriced)}


class _Tier(NamedTuple):
    """Dollars a million tokens, in a request that has more than `above` tokens of input."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


class Prices:
    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = {name: [_tier(0, *astuple(price))] for name, price in own.items()}

    def of(
        self, model: str | None, time: int, fresh: int, output: int, read: int, write: int, about: str | None
    ) -> float | None:
        """What a trace's tokens cost. None if its model has no price."""
        metadata = from_json(about, {})
        variant = tuple((key, metadata[key]) for key in _VARIANTS if isinstance(metadata.get(key), str))
        if not model or not (tiers := self._own.get(model) or _listed(model, time // _STEP_MICROS, variant)):
            return None
        size = 0 if metadata.get("summed") else fresh + read + write
        tier = next((each for each in reversed(tiers) if size > each.above), tiers[0])
        long = metadata.get("cache_write_1h")
        long = min(max(long, 0), write) if isinstance(long, int) else 0
        cached = read * tier.cache_read + (write - long) * tier.cache_write + long * tier.cache_write_1h
        return (fresh * tier.input + output * tier.output + cached) / 10**6

    def in_sessions(
        self, db: apsw.Connection, keys: Iterable[int]
    ) -> Iterable[tuple[datetime, str | None, float | None]]:
        """The time, model and price of each trace that has tokens."""
        query = f"""SELECT {COLUMNS} FROM entries e INDEXED BY entries_in_order
            WHERE e.session {AMONG} AND e.position NOT NULL AND {HAS_TOKENS}"""
        for row in db.execute(query, (to_json(list(keys)),)):
            yield from_micros(row[1]), row[0], self.of(*row)


def _tier(above: int, fresh: float, output: float, *cached: float | None) -> _Tier:
    """Without a price of their own, cached tokens cost what the wider kind does."""
    read, write, long = cached
    write = fresh if write is None else write
    return _Tier(
        above, fresh, output, fresh if read is None else read, write, write if long is None else long
    )


@lru_cache(maxsize=4096)
def _listed(model: str, step: int, variant: tuple[tuple[str, str], ...]) -> list[_Tier]:
    if not (info := _find(model)):
        return []
    price = info.get_prices(from_micros(step * _STEP_MICROS), dict(variant))
    rates: list[Any] = [getattr(price, f"{kind}_mtok", None) for kind in _Tier._fields[1:]]
    if None in rates[:2]:  # It is not paid by the token.
        return []
    starts = sorted({0, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
    return [_tier(start, *(_rate_above(rate, start) for rate in rates)) for start in starts]


def _rate_above(rate: Any, start: int) -> Any:
    if hasattr(rate, "tiers"):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= start)][-1]
    return rate if rate is None else float(rate)


@lru_cache(maxsize=1024)
def _find(model: str) -> "ModelInfo | None":
    """Routers put the maker's name first, and Bedrock has names of its own."""
    from genai_prices import Usage, calc_price

    name = model.rpartition("/")[2]
    provider = "aws" if "anthropic." in name else None
    try:
        return calc_price(Usage(), name, provider_id=provider).model
    except LookupError:
        return None
