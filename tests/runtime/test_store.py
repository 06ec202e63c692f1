"""One suite for both back ends."""

import asyncio
import secrets
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from openher_runtime.disk import GroupSync
from openher_runtime.errors import SetupError, Unavailable, UnreadableState
from openher_runtime.settings import Settings, load
from openher_runtime.store import (
    Change,
    Document,
    Documents,
    Entry,
    LeaseLost,
    lease,
    open_store,
    using_store,
)
from openher_runtime.store.base import Row
from openher_runtime.tasks import SerialExecutor
from tests.support.servers import redis_process
from tests.support.system import eventually

NOON = datetime(2030, 5, 1, 12, 0, 0, 123456, tzinfo=UTC)
HOUR = timedelta(hours=1)


class Tally(Document):
    total: int


def add_one(tally):
    total = tally.total + 1 if tally else 1
    return Change(Tally(total=total), [Entry(seq=total, id=f"entry {total}")])


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def settings(request, tmp_path):
    url = None if request.param == "sqlite" else request.getfixturevalue(f"{request.param}_url")
    return load(Settings, data_dir=tmp_path, redis_url=url)


@pytest.fixture
async def store(settings):
    store = open_store(settings)
    yield store
    await store.close()


@pytest.fixture
def key():
    return secrets.token_hex(8)


async def test_a_stale_commit_changes_neither_the_document_nor_its_log(store, key):
    assert await store.get(key) is None
    assert await store.commit(key, 0, b"one\xff", [Row(1, "a", b"first")])
    assert not await store.commit(key, 0, b"two", [Row(2, "b", b"second")])

    assert await store.get(key) == (1, b"one\xff")
    assert await store.rows(key, 0, 10) == [Row(1, "a", b"first")]


async def test_a_log_is_read_by_position_and_by_id(store, key):
    rows = [Row(seq, f"名 {seq}\0", bytes([seq])) for seq in range(1, 13)]
    await store.commit(key, 0, b"", rows)

    assert await store.rows(key, 8, 3) == rows[8:11]
    assert await store.rows(key, 12, 3) == await store.rows(f"{key}x", 0, 3) == []
    assert await store.row(key, rows[9].id) == rows[9]
    assert await store.row(key, "名 10") is None


async def test_rows_are_replaced_by_id_and_logs_and_documents_can_be_emptied(store, key):
    await store.commit(key, 0, b"", [Row(1, "a", b"old"), Row(2, "b", b"")])
    await store.commit(key, 1, b"", [Row(1, "a", b"new")])
    assert await store.rows(key, 0, 9) == [Row(1, "a", b"new"), Row(2, "b", b"")]
    assert await store.known(key, ["b", "c"]) == {"b"}

    await store.commit(key, 2, b"kept", clear=True)
    assert (await store.get(key), await store.rows(key, 0, 9)) == ((3, b"kept"), [])
    assert not await store.commit(key, 2, None)
    assert await store.commit(key, 3, None)
    assert await store.get(key) is None


async def test_everything_can_be_listed_and_an_owners_documents_read_together(store, key):
    rows, names = [Row(2, "z", b"1"), Row(10, "a", b"2")], [f"{kind}:{key}" for kind in "abc"]
    await store.commit(names[0], 0, b"first", rows)
    await store.commit(names[2], 0, b"")
    await store.schedule(key, "someone", NOON)

    assert {each async for each in store.listing() if key in each} == {names[0], names[2]}
    assert await store.snapshot(names) == [(names[0], b"first", rows), (names[2], b"", [])]
    assert (key, "someone", NOON.timestamp()) in [each async for each in store.due_times()]


async def test_more_calls_than_connections_wait_their_turn(store, key):
    assert max(await asyncio.gather(*(store.count(key, 60) for _ in range(300)))) == 300


async def test_replicas_that_race_lose_no_update(store, key):
    replicas = [Documents(store, "tally", Tally) for _ in range(3)]
    await asyncio.gather(*(each.update(key, add_one) for each in replicas for _ in range(10)))

    entries = await replicas[0].entries(key, Entry, after=0, limit=99)
    assert [entry.seq for entry in entries] == list(range(1, 31))


async def test_state_outlives_its_connection(settings, store, key):
    await Documents(store, "tally", Tally).update(key, add_one)
    again = open_store(settings)
    assert await Documents(again, "tally", Tally).get(key) == Tally(total=1)
    await again.close()


@pytest.mark.parametrize("data", [b"", b"{", b'{"format":2,"total":1}'])
async def test_unreadable_state_is_never_overwritten(store, key, data):
    await store.commit(f"tally:{key}", 0, data)
    with pytest.raises(UnreadableState):
        await Documents(store, "tally", Tally).update(key, add_one)
    assert await store.get(f"tally:{key}") == (1, data)


async def test_due_keys_are_claimed_once_and_come_back_unless_settled(store, key):
    for name, hours in [("done", -2), ("dropped", -1), ("moved", 0), ("later", 9)]:
        await store.schedule(key, name, NOON + hours * HOUR)
    claim = NOON + HOUR

    assert await store.claim_due(key, NOON, claim, 1) == ["done"]
    assert sorted(await store.claim_due(key, NOON, claim, 9)) == ["dropped", "moved"]
    assert await store.claim_due(key, NOON, claim, 9) == []
    await store.schedule(key, "moved", NOON + 2 * HOUR)
    await store.settle(key, "done", claim)
    await store.settle(key, "moved", claim)
    assert sorted(await store.claim_due(key, NOON + 3 * HOUR, claim, 9)) == ["dropped", "moved"]


async def test_a_lease_has_one_holder_until_it_is_released_or_lapses(store, key):
    assert await store.acquire(key, "a", 60)
    assert await store.acquire(key, "a", 60)
    await store.release(key, "b")
    assert not await store.acquire(key, "b", 60)
    await store.release(key, "a")
    assert await store.acquire(key, "b", 0.01)
    await asyncio.sleep(0.03)
    assert await store.acquire(key, "a", 60)


async def test_work_stops_when_its_lease_is_lost(store, key, monkeypatch):
    async def taken(*_):
        return False

    async def work():
        async with lease(store, key, 0.04):
            monkeypatch.setattr(store, "acquire", taken)
            await asyncio.sleep(60)

    with pytest.raises(LeaseLost):
        await work()


async def test_a_counter_counts_and_lapses(store, key):
    assert [await store.count(key, 60) for _ in range(3)] == [1, 2, 3]
    await store.count(f"{key}x", 0.01)
    await asyncio.sleep(0.03)
    assert await store.count(f"{key}x", 60) == 1


async def test_redis_is_unavailable_while_down_and_whole_afterwards(tmp_path):
    with redis_process(tmp_path) as server:
        store = open_store(load(Settings, redis_url=server.url))
        await store.commit("key", 0, b"kept")
        server.kill()
        with pytest.raises(Unavailable, match="REDIS_URL"):
            await store.get("key")
        server.start()
        await asyncio.sleep(0.2)
        assert await store.commit("key", 1, b"next")
        await store.close()


def test_a_damaged_database_is_reported_and_left_alone(tmp_path):
    (tmp_path / "state.db").write_bytes(damage := b"not a database" * 99)
    with pytest.raises(SetupError, match=r"state\.db cannot be read"):
        open_store(load(Settings, data_dir=tmp_path))
    assert (tmp_path / "state.db").read_bytes() == damage


@pytest.mark.parametrize("left", [b"", b"S", None])
async def test_a_lost_database_is_an_error_until_what_it_names_is_deleted(tmp_path, left):
    settings, file = load(Settings, data_dir=tmp_path), tmp_path / "state.db"
    await open_store(settings).close()
    file.unlink()
    if left is not None:
        file.write_bytes(left)

    for _ in range(2):
        with pytest.raises(SetupError, match=f"{file} (has been emptied|is missing)") as caught:
            open_store(settings)
    for name in str(caught.value).rpartition(": ")[2].removesuffix(".").split(", "):
        (tmp_path / name).unlink()
    async with using_store(settings) as store:
        assert await store.commit("a:b", 0, b"afresh")


def test_an_index_shows_that_an_earlier_releases_folder_had_a_database(tmp_path):
    (tmp_path / "index/0f").mkdir(parents=True)
    (tmp_path / "index/0f/being.db").touch()
    with pytest.raises(SetupError, match=r"is missing.*: index\.$"):
        open_store(load(Settings, data_dir=tmp_path))


@pytest.mark.parametrize("step", ["sqlite3.connect", "os.link", "sqlite_file._is_lost"])
async def test_a_first_start_that_is_killed_halfway_is_no_loss(tmp_path, step):
    script = f"""
import os, pathlib, sqlite3, sys
from openher_runtime.store import sqlite_file
{step} = lambda *_: os._exit(9)
sqlite_file.ensure_database(pathlib.Path(sys.argv[1]))"""
    killed = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, tmp_path / "state.db"
    )
    assert await killed.wait() == 9
    async with using_store(load(Settings, data_dir=tmp_path)) as store:
        assert await store.commit("a:b", 0, b"first")


async def test_writers_who_come_during_a_sync_wait_for_the_next_and_share_it():
    started, finish = [], threading.Semaphore(0)
    group = GroupSync(lambda: started.append(True) or finish.acquire())
    first = asyncio.create_task(group.wait())
    await eventually(lambda: started)
    later = asyncio.gather(*(group.wait() for _ in range(10)))
    finish.release()
    await first
    await eventually(lambda: len(started) == 2)
    assert not later.done()
    finish.release()
    await later
    assert len(started) == 2


async def test_a_patient_writer_shares_the_next_writers_sync_or_gets_its_own_in_the_end():
    syncs = []
    group = GroupSync(lambda: syncs.append("sync"))
    patient = asyncio.create_task(group.wait(patience=600))
    await asyncio.sleep(0.01)
    assert (patient.done(), syncs) == (False, [])

    await asyncio.gather(group.wait(), patient)
    assert len(syncs) == 1
    await group.wait(patience=0.01)
    assert len(syncs) == 2


async def test_a_long_scan_lets_others_in_between_its_batches():
    lane, order = SerialExecutor("test"), []

    async def scan():
        for _ in range(3):
            await lane.run(lambda: order.append("batch") or time.sleep(0.01), slow=True)

    await asyncio.gather(scan(), lane.run(lambda: order.append("other")))
    lane.close()

    assert order == ["batch", "other", "batch", "batch"]
