"""Makes a publish to a NATS server on this machine wait for the disk.

A server writes a message to its stream's newest block file before it acknowledges it. NATS 2.9
cannot be told to sync that file, and no release syncs the name of a new one, so it is done here.
"""

from contextlib import suppress
from pathlib import Path

from openher_runtime.disk import GroupSync, fsync


def stream_folder(store_dir: Path, stream: str) -> Path:
    """Where a server with no accounts keeps a stream."""
    return store_dir / "jetstream" / "$G" / "streams" / stream


class StreamSync:
    def __init__(self, store_dir: Path) -> None:
        self._store_dir = store_dir
        self._syncs: dict[str, GroupSync] = {}

    async def wait(self, stream: str, patience: float) -> None:
        """Return once all that the server has acknowledged in a stream is on the disk."""
        if stream not in self._syncs:
            self._syncs[stream] = GroupSync(_StreamFiles(self._store_dir, stream).sync)
        await self._syncs[stream].wait(patience=patience)


class _StreamFiles:
    def __init__(self, store_dir: Path, stream: str) -> None:
        self._store_dir = store_dir
        self._folder = stream_folder(store_dir, stream)
        self._messages = self._folder / "msgs"
        self._synced: set[Path] = set()

    def sync(self) -> None:
        """Only the newest block grows, so older ones are synced once."""
        blocks = {each for each in self._messages.iterdir() if each.suffix == ".blk"}
        newest = sorted(blocks & self._synced, key=lambda block: int(block.stem))[-1:]
        added = blocks - self._synced
        for block in (*newest, *added):
            with suppress(FileNotFoundError):  # swept meanwhile
                fsync(block)
        if added:
            above = [each for each in self._folder.parents if each.is_relative_to(self._store_dir)]
            fsync(self._messages, *self._folder.glob("meta.???"), self._folder, *above)
        self._synced = blocks
