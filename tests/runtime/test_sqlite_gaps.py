"""Deleted rows leave no stale copy in SQLite's pages, and live rows are unharmed."""

import random
import re
import sqlite3
from contextlib import closing

from openher_memory.derived.search.index import IndexEntry, Indexes, Progress
from openher_memory.derived.search.ranking import TRAITS
from openher_runtime.store import base, sqlite_gaps
from openher_runtime.store.base import Row
from openher_runtime.store.sqlite import SqliteStore
from openher_runtime.tasks import running
from tests.support.system import eventually

ROWS = 1500


def marked(rng, number):
    return f"{'x' * 100} mark{number}k {'y' * rng.randrange(200, 900)}"


def marks_in(file):
    return {int(number) for number in re.findall(rb"x mark(\d+)k", file.read_bytes())}


async def test_in_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "PURGE_POLL_SECONDS", 0.01)
    monkeypatch.setattr(sqlite_gaps, "_PAGES_A_STEP", 50)
    rng, file = random.Random(1), tmp_path / "state.db"
    store = SqliteStore(file)
    rows = {n: Row(n, str(n), marked(rng, n).encode()) for n in range(1, ROWS)}
    blanks = [Row(n, str(n), b"") for n in rng.sample([*rows], ROWS * 3 // 4)]
    live = rows.keys() - {row.seq for row in blanks}
    await store.commit("a:b", 0, b"", [*rows.values()])
    await store.commit("a:b", 1, b"", blanks)
    await store.purge()

    async with running(store.finish_purges()):
        await eventually(lambda: marks_in(file) == live, 10)
    assert await store.rows_at("a:b", sorted(live)) == [rows[n] for n in sorted(live)]
    await store.close()
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_in_a_search_index(tmp_path):
    rng, indexes, progress = random.Random(1), Indexes(tmp_path, ""), Progress("talk", 0, ROWS)
    items = [IndexEntry(n, marked(rng, n), None, bytes(TRAITS.itemsize)) for n in range(1, ROWS)]
    gone = rng.sample(range(1, ROWS), ROWS * 3 // 4)
    live = {*range(1, ROWS)} - {*gone}
    indexes.write("a", Progress(), progress, add=items)
    indexes.write("a", progress, progress, remove=gone)

    assert marks_in(next(tmp_path.rglob("a.db"))) == live
    assert [*indexes.holding("a", [f"mark{min(live)}k"])[0]] == [min(live)]
    indexes.close()
