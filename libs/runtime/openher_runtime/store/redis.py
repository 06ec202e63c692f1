"""The store for many machines. One owner's keys share a hash tag, and so a cluster slot."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from typing import Any, cast

import structlog
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.cluster import RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff, NoBackoff
from redis.exceptions import RedisClusterException, RedisError

from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.store import base
from openher_runtime.store.base import Due, Row, Saved, Versioned, owner
from openher_runtime.store.leases import LeaseLost, lease
from openher_runtime.store.redis_purge import PURGES, WANTED, Server, behind, rewrite

_CONNECTIONS = 64
_PURGE_LEASE_SECONDS = 10
_POLLS_A_REFRESH = 60  # of the list of servers: one may have come back
_LIMITS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}

# A log is a sorted set of ids by position, and a hash of their data.
_SCRIPTS = {
    "commit": """
        if (redis.call('HGET', KEYS[1], 'version') or '0') ~= ARGV[1] then return 0 end
        if ARGV[3] ~= 'save' then redis.call('UNLINK', KEYS[1], KEYS[2], KEYS[3]) end
        if ARGV[3] == 'delete' then return 1 end
        redis.call('HSET', KEYS[1], 'version', ARGV[1] + 1, 'data', ARGV[2])
        for i = 4, #ARGV, 3 do
            redis.call('ZADD', KEYS[2], ARGV[i], ARGV[i + 1])
            redis.call('HSET', KEYS[3], ARGV[i + 1], ARGV[i + 2])
        end
        return 1""",
    "rows": """
        local rows = {}
        local found = redis.call(
            'ZRANGE', KEYS[2], '(' .. ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2], 'WITHSCORES')
        for i = 1, #found, 2 do
            rows[#rows + 1] = {found[i + 1], found[i], redis.call('HGET', KEYS[3], found[i])}
        end
        return rows""",
    "rows_at": """
        local rows = {}
        for _, seq in ipairs(ARGV) do
            local id = redis.call('ZRANGE', KEYS[2], seq, seq, 'BYSCORE')[1]
            if id then rows[#rows + 1] = {seq, id, redis.call('HGET', KEYS[3], id)} end
        end
        return rows""",
    "row": """
        local seq = redis.call('ZSCORE', KEYS[2], ARGV[1])
        return seq and {seq, ARGV[1], redis.call('HGET', KEYS[3], ARGV[1])}""",
    "claim": """
        local due = redis.call('ZRANGE', KEYS[1], '-inf', ARGV[1], 'BYSCORE', 'LIMIT', 0, ARGV[3])
        for _, key in ipairs(due) do redis.call('ZADD', KEYS[1], ARGV[2], key) end
        return due""",
    "settle": """
        if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1])) == tonumber(ARGV[2]) then
            redis.call('ZREM', KEYS[1], ARGV[1])
        end""",
    "acquire": """
        if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
        redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
        return 1""",
    "release": "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end",
    "count": """
        local total = redis.call('INCR', KEYS[1])
        if total == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
        return total""",
    "snapshot": """
        local found = {}
        for i = 1, #KEYS, 3 do
            found[#found + 1] = {redis.call('HGET', KEYS[i], 'data'),
                redis.call('ZRANGE', KEYS[i + 1], 0, -1, 'WITHSCORES'),
                redis.call('HGETALL', KEYS[i + 2])}
        end
        return found""",
}

log = structlog.get_logger()


def _document(key: str) -> list[str]:
    return [f"openher:{part}:{{{owner(key)}}}:{key}" for part in ("document", "order", "rows")]


def _due(index: str) -> str:
    return f"openher:due:{index}"


def _expiring(name: str) -> list[str]:
    return [f"openher:fleeting:{name}"]


def _row(found: list[bytes]) -> Row:
    return Row(int(found[0]), found[1].decode(), found[2])


def _rows(order: list[bytes], rows: list[bytes]) -> list[Row]:
    data = dict(zip(rows[::2], rows[1::2], strict=True))
    return [_row([seq, id, data[id]]) for id, seq in zip(order[::2], order[1::2], strict=True)]


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (RedisError, RedisClusterException) as error:
        raise Unavailable(f"Redis at REDIS_URL cannot be used ({type(error).__name__})") from None


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                url, max_connections=_CONNECTIONS, timeout=5, retry=Retry(NoBackoff(), 1), **_LIMITS
            )
        except ValueError:
            raise SetupError("REDIS_URL must look like redis://:PASSWORD@HOST:6379") from None
        self._url = url
        self._redis = cast(Any, Redis.from_pool(pool))
        self._scripts: dict[str, Any] = {}
        self._connecting = asyncio.Lock()
        self._free_connections = asyncio.Semaphore(_CONNECTIONS)

    async def _connect(self) -> None:
        """The first server says whether it is one of a cluster."""
        if self._scripts:
            return
        async with self._connecting:
            if not self._scripts and (await self._redis.info("cluster")).get("cluster_enabled"):
                await self._redis.aclose()
                self._redis = RedisCluster.from_url(
                    self._url,
                    retry=Retry(ConstantBackoff(0.2), 3),
                    require_full_coverage=False,
                    **_LIMITS,
                )
            self._scripts = {name: self._redis.register_script(s) for name, s in _SCRIPTS.items()}

    async def _call(self, command: str, *values: Any) -> Any:
        with _reported():
            await self._connect()
            async with self._free_connections:  # a cluster's client refuses where it should wait
                script = self._scripts.get(command)
                return await (script or getattr(self._redis, command))(*values)

    async def _run(self, script: str, keys: list[str], *values: Any) -> Any:
        return await self._call(script, keys, values)

    async def _scan(self, prefix: str) -> AsyncIterator[str]:
        with _reported():
            await self._connect()
            async for key in self._redis.scan_iter(match=f"{prefix}*", count=1000):
                yield key.decode().removeprefix(prefix)

    async def get(self, key: str) -> Versioned | None:
        found = await self._call("hmget", _document(key)[0], ["version", "data"])
        return None if found[0] is None else Versioned(int(found[0]), found[1])

    async def commit(
        self,
        key: str,
        expected: int,
        data: bytes | None,
        rows: Sequence[Row] = (),
        *,
        clear: bool = False,
    ) -> bool:
        mode = "clear" if clear else "save"
        if data is None:
            mode = "delete"
        flat = [value for row in rows for value in (row.seq, row.id, row.data)]
        return bool(await self._run("commit", _document(key), expected, data or b"", mode, *flat))

    async def rows(self, key: str, after: int, limit: int) -> list[Row]:
        return [_row(found) for found in await self._run("rows", _document(key), after, limit)]

    async def rows_at(self, key: str, seqs: Sequence[int]) -> list[Row]:
        return [_row(found) for found in await self._run("rows_at", _document(key), *seqs)]

    async def row(self, key: str, id: str) -> Row | None:
        found = await self._run("row", _document(key), id)
        return _row(found) if found else None

    async def known(self, key: str, ids: Sequence[str]) -> set[str]:
        seqs = await self._call("zmscore", _document(key)[1], list(ids)) if ids else []
        return {id for id, seq in zip(ids, seqs, strict=True) if seq is not None}

    async def unschedule(self, index: str, key: str) -> None:
        await self._call("zrem", _due(index), key)

    async def schedule(
        self, index: str, key: str, at: datetime, *, with_commit: bool = False
    ) -> None:
        await self._call("zadd", _due(index), {key: at.timestamp()})

    async def claim_due(self, index: str, now: datetime, until: datetime, limit: int) -> list[str]:
        due = await self._run("claim", [_due(index)], now.timestamp(), until.timestamp(), limit)
        return [key.decode() for key in due]

    async def settle(self, index: str, key: str, until: datetime) -> None:
        await self._run("settle", [_due(index)], key, until.timestamp())

    async def acquire(self, name: str, holder: str, seconds: float) -> bool:
        return bool(await self._run("acquire", _expiring(name), holder, round(seconds * 1000)))

    async def release(self, name: str, holder: str) -> None:
        await self._run("release", _expiring(name), holder)

    async def count(self, name: str, seconds: float) -> int:
        return int(await self._run("count", _expiring(name), round(seconds * 1000)))

    async def listing(self) -> AsyncIterator[str]:
        async for tagged in self._scan("openher:document:"):
            yield tagged.partition("}:")[2]

    async def snapshot(self, keys: Sequence[str]) -> list[Saved]:
        found = await self._run("snapshot", [part for key in keys for part in _document(key)])
        return [
            Saved(key, data, _rows(order, rows))
            for key, (data, order, rows) in zip(keys, found, strict=True)
            if isinstance(data, bytes)
        ]

    async def due_times(self) -> AsyncIterator[Due]:
        async for name in self._scan(_due("")):
            with _reported():
                async for key, at in self._redis.zscan_iter(_due(name), count=1000):
                    yield Due(name, key.decode(), at)

    async def purge(self) -> None:
        await self._call("hincrby", PURGES, WANTED, 1)

    async def finish_purges(self) -> None:
        for polls in count():
            await asyncio.sleep(base.PURGE_POLL_SECONDS)
            try:
                with suppress(LeaseLost):  # another replica is at it
                    servers = await self._servers(refresh=polls % _POLLS_A_REFRESH == 0)
                    if behind(await self._call("hgetall", PURGES), servers):
                        await self._purge_round()
            except Unavailable as error:
                log.info("purges unread", exc_info=error)

    async def _purge_round(self) -> None:
        """The lease is kept through the rest that follows, so that all replicas observe it."""
        async with lease(self, "purge", _PURGE_LEASE_SECONDS, linger=False):
            counts = await self._call("hgetall", PURGES)
            servers = await self._servers(refresh=True)
            finished, rest = await rewrite(servers, behind(counts, servers))
            for name in finished:
                await self._call("hset", PURGES, name, counts[WANTED.encode()])
            await asyncio.sleep(rest)

    async def _servers(self, *, refresh: bool) -> dict[str, Server]:
        """The one server, or every primary and replica of a cluster."""
        with _reported():
            await self._connect()
            if not isinstance(self._redis, RedisCluster):
                return {"server": self._redis.execute_command}
            await self._redis.initialize()
            if refresh:
                await self._redis.nodes_manager.initialize()
            return {node.name: node.execute_command for node in self._redis.get_nodes()}

    async def ping(self) -> None:
        await self._call("exists", _due(""))

    async def close(self) -> None:
        await self._redis.aclose()
