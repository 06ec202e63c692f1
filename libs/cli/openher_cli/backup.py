"""`openher backup` and `restore`."""

from pathlib import Path

from openher_host.backup import back_up, restore
from openher_runtime.settings import Settings
from openher_runtime.store import database_file


async def run_backup(settings: Settings, file: Path) -> int:
    count = await back_up(settings, file)
    print(f"Saved {count:,} documents in {file}. It is not encrypted: keep it private.")
    return 0


async def run_restore(settings: Settings, file: Path, *, replace: bool) -> int:
    count = await restore(settings, file, replace=replace)
    place = "Redis" if settings.redis_url else settings.data_dir
    print(f"Restored {count:,} documents to {place}.")
    print(
        "Users who were erased since the backup was made are back, and so is all that was "
        "deleted or forgotten since. Erase them again."
    )
    if settings.redis_url:
        print(_left_in_sqlite(database_file(settings)))
    return 0


def _left_in_sqlite(database: Path) -> str:
    subject = str(database) if database.exists() else "If this data came from SQLite, its state.db"
    return (
        f"{subject} still holds everything, and erasures no longer reach it. Once Redis is seen "
        "to work, delete it, its -wal file and the bus folder beside it."
    )
