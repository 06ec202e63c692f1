"""Downloads one large file into the hub's cache, and resumes it after any cut.

`huggingface_hub` cannot: with or without Xet, each of its calls writes a new temporary file from
the first byte. It does accept a blob that is already in its cache, so that is where this one goes.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock, Timeout
from huggingface_hub import constants, get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]


class DamagedFile(Exception):
    """What arrived does not match the hub's SHA-256 sum."""


@dataclass(frozen=True, slots=True)
class HubFile:
    url: str
    size: int
    blob: Path  # named by its SHA-256 sum

    @property
    def done(self) -> int:
        """The bytes that are on disk, whichever process put them there."""
        for file in (self._partial, self.blob):
            with suppress(FileNotFoundError):
                return min(file.stat().st_size, self.size)
        return 0

    @property
    def _partial(self) -> Path:
        return self.blob.with_suffix(".partial.incomplete")  # an ending that the hub's tools know

    def fetch(self, tick: Callable[[], None]) -> None:
        """Get what is missing, or wait for the process that is. `tick` may raise to stop it."""
        self.blob.parent.mkdir(parents=True, exist_ok=True)
        locks = Path(constants.HF_HUB_CACHE, ".locks", self.blob.parents[1].name)
        while not self.blob.exists():
            tick()
            with suppress(Timeout), FileLock(locks / f"{self.blob.name}.lock", timeout=0.5):
                if not self.blob.exists():
                    self._complete(tick)

    def _complete(self, tick: Callable[[], None]) -> None:
        for _ in range(2):  # a power cut can damage the part that was kept
            if self.done < self.size:
                self._receive_rest(tick)
            with self._partial.open("rb") as file:
                is_whole = hashlib.file_digest(file, "sha256").hexdigest() == self.blob.name
            if is_whole:
                self._partial.replace(self.blob)
                return
            self._partial.unlink()
        raise DamagedFile

    def _receive_rest(self, tick: Callable[[], None]) -> None:
        headers = build_hf_headers() | {"Accept-Encoding": "identity"}
        if self.done:
            headers["Range"] = f"bytes={self.done}-"
        timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
        with get_session().stream("GET", self.url, headers=headers, timeout=timeout) as response:
            hf_raise_for_status(response)
            resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT  # a mirror may not resume
            with self._partial.open("ab" if resumed else "wb") as file:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    file.flush()
                    tick()
        if self.done < self.size:
            raise ConnectionError("the file ended early")
