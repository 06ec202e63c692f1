"""Who is using a data folder. Locks end with their process, so none is ever stale."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from openher_runtime.disk import make_folder
from openher_runtime.errors import SetupError


class InUse(SetupError):
    """Another process holds the lock."""


@contextmanager
def locked(file: Path, *, wait: float, busy: str) -> Iterator[int]:
    """Lock a file, or raise `InUse(busy)`. Yields a descriptor that a child process can inherit."""
    deadline = time.monotonic() + wait
    with file.open("a") as handle:
        while True:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise InUse(busy) from None
                time.sleep(0.05)
        yield handle.fileno()


@contextmanager
def claim(data_dir: Path) -> Iterator[Path]:
    """Lock the folder. Yields the file in which to leave the gateway's address for `chat`."""
    make_folder(data_dir)
    url = address(data_dir)
    where = f" at {url}" if url else ""
    busy = (
        f"OpenHer is already running{where} on {data_dir}. "
        "Use that one, stop it, or give this one another --data-dir."
    )
    with locked(data_dir / "lock", wait=0.3, busy=busy):
        file = data_dir / "address"
        file.unlink(missing_ok=True)
        try:
            yield file
        finally:
            file.unlink(missing_ok=True)


def is_in_use(data_dir: Path) -> bool:
    try:
        with claim(data_dir):
            return False
    except InUse:
        return True


def address(data_dir: Path) -> str | None:
    try:
        return (data_dir / "address").read_text() or None
    except FileNotFoundError:
        return None
