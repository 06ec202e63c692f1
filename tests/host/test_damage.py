"""What an operator is told about damaged and lost data."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).parents[2]
BACKUP = ROOT / "tests/formats/1/backup.zip"


async def test_restore_mends_an_emptied_database_and_doctor_finds_damage(openher):
    file = openher.data_dir / "state.db"
    openher.token("me")
    file.touch()
    assert f"{file} has been emptied" in (await openher.run("referrals")).err
    assert "erased since the backup" in (await openher.run("restore", BACKUP)).out

    cut = "SET data = substr(data, 1, length(data) - 2) WHERE key LIKE"
    with closing(sqlite3.connect(file)) as db, db:
        damaged = {
            key
            for sql in [f"documents {cut} 'profile:%'", f"logs {cut} 'conversation:%'"]
            for (key,) in db.execute(f"UPDATE {sql} RETURNING key")
        }
    result = await openher.run("doctor")

    assert (result.status, result.out.count("FAIL")) == (1, 1)
    assert set(re.findall(r"^ +(\w+:\w+)$", result.out, re.MULTILINE)) == damaged
    assert "start over" in result.out


async def test_a_move_to_redis_says_what_is_left_behind(openher, own_redis):
    await openher.run("restore", BACKUP)
    openher.environment["REDIS_URL"] = own_redis
    moved = await openher.run("restore", BACKUP)
    assert f"{openher.data_dir / 'state.db'} still holds everything" in moved.out
