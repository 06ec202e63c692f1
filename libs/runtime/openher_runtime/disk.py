"""Getting writes onto the disk, so that they outlast a power cut."""

import asyncio
import fcntl
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from openher_runtime.errors import Unavailable


def fsync(*paths: Path) -> None:
    """Wait until files' contents, or folders' lists of names, are on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _fsync(descriptor)
        finally:
            os.close(descriptor)


def _fsync(descriptor: int) -> None:
    if sys.platform == "darwin":  # its fsync stops at the drive's cache
        with suppress(OSError):  # not every file system has this
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def make_folder(folder: Path) -> None:
    """Create a private folder, and any missing parents, with their names on the disk."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    fsync(*(each.parent for each in missing))


class GroupSync:
    """Runs a blocking sync in a thread, once for all who asked while the last one ran."""

    def __init__(self, sync: Callable[[], None]) -> None:
        self._sync = sync
        self._thread = ThreadPoolExecutor(1, "sync")
        self._one_at_a_time = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None
        self._start = asyncio.Event()  # the next sync

    async def wait(self, *, patience: float = 0) -> None:
        """Return once all that was written before the call is on the disk.

        With `patience`, first wait up to that many seconds for another caller, to share one sync.
        """
        if self._next is None:
            self._start = asyncio.Event()
            self._next = asyncio.create_task(self._run(self._start))
        if patience:
            asyncio.get_running_loop().call_later(patience, self._start.set)
        else:
            self._start.set()
        await asyncio.shield(self._next)

    async def _run(self, start: asyncio.Event) -> None:
        await start.wait()
        async with self._one_at_a_time:
            self._next = None
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._sync)
            except OSError as error:
                raise Unavailable(f"the disk did not take a write ({error.strerror})") from None
