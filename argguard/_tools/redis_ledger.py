"""The ledger for several hosts. Each operation is one Lua script, so it is atomic."""

import os
from typing import Any

from argguard._tools.ledger import FORMAT, wrong_format

_SOCKET_SECONDS = 5
_KEYS = ["argguard:format", "argguard:calls", "argguard:open", "argguard:id", "argguard:upgraded"]
# The id is made once for each store, so a client that knows it notices a store that was emptied.
# Raising the format is the whole upgrade. It makes a program that knows only format 1 refuse the
# ledger, since that program would not find the newer records.
_FRAME = """
local calls, open = KEYS[2], KEYS[3]
local known_id, new_id, key, fingerprint, record, last = unpack(ARGV, 2)
if known_id ~= '' and redis.call('GET', KEYS[4]) ~= known_id then return {ARGV[1], '', false} end
redis.call('SETNX', KEYS[1], ARGV[1])
if redis.call('GET', KEYS[1]) == '1' then redis.call('MSET', KEYS[1], ARGV[1], KEYS[5], '1') end
local format = redis.call('GET', KEYS[1])
if format ~= ARGV[1] then return {format, '', false} end
redis.call('SETNX', KEYS[4], new_id)
local function operate() %s end
return {format, redis.call('GET', KEYS[4]), operate()}
"""
# A stalled server runs a claim after its sender has given up, so a claim has a deadline.
_CLAIM = """
local found = redis.call('HGET', calls, key) or redis.call('HGET', open, fingerprint)
if found then return found end
local now = redis.call('TIME')
if now[1] + now[2] / 1e6 > tonumber(last) then return 'late' end
redis.call('HSET', open, fingerprint, record)
redis.call('HSET', calls, key, record)
return false
"""
_SETTLE = """
if redis.call('HGET', open, fingerprint) ~= record then return 0 end
if last then redis.call('HSET', calls, key, last) else redis.call('HDEL', calls, key) end
return redis.call('HDEL', open, fingerprint)
"""
_OPEN_RECORDS = "return redis.call('HVALS', open)"
_WAS_UPGRADED = "return redis.call('EXISTS', KEYS[5])"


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
        self._patience = self._client.get_connection_kwargs()["socket_timeout"]  # A URL may set it.
        self._store_id = ""
        self._began_in_format_1: bool | None = None

    def began_in_format_1(self) -> bool:
        if self._began_in_format_1 is None:
            self._began_in_format_1 = bool(self._run(_WAS_UPGRADED))
        return self._began_in_format_1

    def find(self, keys: list[str]) -> list[str]:
        if not keys:
            return []
        records: Any = self._client.hmget("argguard:calls", keys)
        return [record for record in records if record is not None]

    def claim(self, key: str, fingerprint: str, record: str) -> str | None:
        now: Any = self._client.time()  # By the server's clock, which ours may not agree with.
        deadline = now[0] + now[1] / 1e6 + self._patience
        found: str | None = self._run(_CLAIM, key, fingerprint, record, str(deadline))
        if found == "late":
            raise TimeoutError("the claim reached Redis too late, and was not stored")
        # The client sends a script again if its reply is lost, and then it finds its own claim.
        if not found or found == record:
            return None
        return found

    def settle(self, key: str, fingerprint: str, record: str, final: str | None) -> bool:
        if final is None:
            return bool(self._run(_SETTLE, key, fingerprint, record))
        return bool(self._run(_SETTLE, key, fingerprint, record, final))

    def open_records(self) -> list[str]:
        return list(self._run(_OPEN_RECORDS))

    def _run(self, operation: str, *arguments: str) -> Any:
        script = self._client.register_script(_FRAME % operation)
        new_id = os.urandom(8).hex()
        version, store_id, reply = script(_KEYS, [FORMAT, self._store_id, new_id, *arguments])
        if version != str(FORMAT):
            raise wrong_format(version)
        if not store_id:
            raise ValueError(
                "the ledger in Redis was emptied or replaced, so a finished call could run again: "
                "restore it, or make a new Toolbox to start afresh"
            )
        self._store_id = store_id
        return reply
