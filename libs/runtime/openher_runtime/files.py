"""The port through which a being's voice messages and photos are kept, wherever that is."""

from collections.abc import Sequence
from typing import Protocol

from openher_contracts.base import Being
from openher_contracts.media import File


class QuotaExceeded(Exception):
    """The file was not stored, since its being's files would then take too much room."""


class FileStore(Protocol):
    """Files by being and id. Each call is safe to repeat.

    A being's `generation` rises when the user starts over. It keeps an erasure that is late, or
    repeated, from taking the files that came after it.
    """

    async def put(self, being: Being, id: str, file: File, *, generation: int) -> None:
        """Store or replace a file, or raise `QuotaExceeded`.

        The check is atomic with the write, and files of an earlier generation do not count.
        """

    async def get(self, being: Being, id: str) -> File | None: ...

    async def delete(self, being: Being, ids: Sequence[str]) -> None:
        """Delete the files that have these ids, if there are any."""

    async def delete_all(self, being: Being, *, before_generation: int) -> None:
        """Delete a being's files from before that generation."""
