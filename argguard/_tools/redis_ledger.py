"""The ledger for several hosts. Each operation is one Lua script, so it is atomic."""

from typing import Any

from argguard._tools.ledger import FORMAT, wrong_format

_SOCKET_SECONDS = 5
_KEYS = ["argguard:format", "argguard:calls", "argguard:open"]
_FRAME = """
local calls, open = KEYS[2], KEYS[3]
local key, fingerprint, record, final = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
redis.call('SETNX', KEYS[1], ARGV[1])
local format = redis.call('GET', KEYS[1])
if format ~= ARGV[1] then return {format, false} end
local function operate() %s end
return {format, operate()}
"""
_CLAIM = """
local found = redis.call('HGET', calls, key) or redis.call('HGET', open, fingerprint)
if found then return found end
redis.call('HSET', open, fingerprint, record)
redis.call('HSET', calls, key, record)
return false
"""
_SETTLE = """
if redis.call('HGET', open, fingerprint) ~= record then return 0 end
if final then redis.call('HSET', calls, key, final) else redis.call('HDEL', calls, key) end
return redis.call('HDEL', open, fingerprint)
"""
_OPEN_RECORDS = "return redis.call('HVALS', open)"


class RedisLedger:
    def __init__(self, url: str) -> None:
        try:
            from redis import Redis
        except ImportError as error:
            raise ImportError(
                'A Redis ledger needs an extra: pip install ".[redis]" in a clone of argguard.'
            ) from error
        self._client = Redis.from_url(
            url,
            decode_responses=True,
            socket_timeout=_SOCKET_SECONDS,
            socket_connect_timeout=_SOCKET_SECONDS,
        )

    def claim(self, key: str, fingerprint: str, record: str) -> str | None:
        found: str | None = self._run(_CLAIM, key, fingerprint, record)
        # The client sends a script again if its reply is lost, and then it finds its own claim.
        return None if not found or found == record else found

    def settle(self, key: str, fingerprint: str, record: str, final: str | None) -> bool:
        return bool(self._run(_SETTLE, key, fingerprint, record, *([final] if final else [])))

    def open_records(self) -> list[str]:
        return list(self._run(_OPEN_RECORDS))

    def _run(self, operation: str, *arguments: str) -> Any:
        script = self._client.register_script(_FRAME % operation)
        version, reply = script(_KEYS, [FORMAT, *arguments])
        if version != str(FORMAT):
            raise wrong_format(version)
        return reply
