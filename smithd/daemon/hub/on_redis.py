"""A hub on Redis or Valkey: tasks and locks only. Its keys share a hash slot."""

from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from smithd.daemon.hub.server import CONNECT_SECONDS, PAGE, Changes, Server, Shared

_SETTINGS = "{smith}:settings"
# The version and the data of each name, and the names by the number of their last change.
_KEYS = ("{smith}:versions", "{smith}:data", "{smith}:changes", _SETTINGS)

_ROW = """
    local found = {}
    local function row(name)
        found[#found + 1] = {name, redis.call('HGET', KEYS[1], name), redis.call('HGET', KEYS[2], name)}
    end"""
_SWAP = f"""{_ROW}
    for i = 1, #ARGV, 4 do
        local version = redis.call('HGET', KEYS[1], ARGV[i])
        if version and version ~= ARGV[i + 3] then
            row(ARGV[i])
        else
            redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
            redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 2])
            redis.call('ZADD', KEYS[3], redis.call('HINCRBY', KEYS[4], 'change', 1), ARGV[i])
        end
    end
    return found"""
_CHANGES = f"""{_ROW}
    local changed = redis.call(
        'ZRANGEBYSCORE', KEYS[3], '(' .. ARGV[1], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[2])
    for i = 1, #changed, 2 do row(changed[i]) end
    return {{found, changed[#changed] or ARGV[1], redis.call('HGET', KEYS[4], 'change') or '0'}}"""


class Redis(Server):
    errors = (redis.RedisError,)
    _db: Any = None

    def connect(self) -> None:
        self._db = redis.Redis.from_url(
            "redis" + self.url.removeprefix("valkey").removeprefix("redis"),
            socket_connect_timeout=CONNECT_SECONDS,
            socket_timeout=self.seconds,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )
        self._swap, self._changes = map(self._db.register_script, (_SWAP, _CHANGES))

    def close(self) -> None:
        if self._db:
            self._db.close()

    def settle(self, name: str, proposed: str) -> str:
        self._db.hsetnx(_SETTINGS, name, proposed)
        return str(self._db.hget(_SETTINGS, name).decode())

    def now(self) -> int:
        seconds, micros = self._db.time()
        return int(seconds * 10**6 + micros)

    def swap(self, rows: list[tuple[str, Shared]]) -> list[Shared]:
        values = [
            value for previous, row in rows for value in (row.name, row.version, row.data or b"", previous)
        ]
        return [_shared(*row) for row in self._swap(_KEYS, values)]

    def changes(self, cursor: str) -> Changes:
        rows, last, counter = self._changes(_KEYS, [cursor or "0", PAGE])
        if int(counter) < int(cursor or 0):
            return Changes([], None, False)
        return Changes([_shared(*row) for row in rows], last.decode(), len(rows) == PAGE)


def _shared(name: bytes, version: bytes, data: bytes) -> Shared:
    return Shared(name.decode(), version.decode(), data or None)


SERVER = Redis
