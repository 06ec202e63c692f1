"""Model files, from a folder or the Hugging Face hub. Its library is imported only when needed."""

import asyncio
import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from openher_contracts.insight import ModelStatus
from openher_models.disk_space import Need, NoRoom, check_room, in_words
from openher_runtime.errors import SetupError
from openher_runtime.tasks import repeating
from openher_runtime.threads import in_daemon_thread

if TYPE_CHECKING:
    from openher_models.hub_file import HubFile

PAUSES = (0, 1, 3)  # seconds before each further try, counted afresh whenever more has arrived
_ANSWER_SECONDS = 10
_REPORT_SECONDS = 0.25
_REFUSALS = (400, 401, 403, 404, 410, 451)


class HubUnreachable(SetupError):
    """The network or the hub failed. Trying again may work."""


@dataclass(frozen=True, slots=True)
class Download:
    """The files of one model that are wanted. Only the large ones count towards its size."""

    model: str
    patterns: list[str]
    commit: str
    names: list[str]
    large_files: list["HubFile"]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.large_files)

    @property
    def done(self) -> int:
        return sum(file.done for file in self.large_files)

    @property
    def need(self) -> Need:
        """The disk space that the rest of it takes."""
        from huggingface_hub import constants

        variable = "HF_HUB_CACHE" if "HF_HUB_CACHE" in os.environ else "HF_HOME"
        return Need(Path(constants.HF_HUB_CACHE), self.size - self.done, variable)

    def run(self, tick: Callable[[], None]) -> Path:
        """Fetch what is missing, and return the folder. `tick` is called as bytes arrive."""
        check_room(f"{self.model} could not be downloaded", [self.need])
        most = self.done
        pauses = list(PAUSES)
        while True:
            try:
                return self._attempt(tick)
            except HubUnreachable:
                if self.done > most:
                    most = self.done
                    pauses = list(PAUSES)
                if not pauses:
                    raise
                time.sleep(pauses.pop(0))

    async def run_in_background(self, title: str, report: Callable[[ModelStatus], None]) -> Path:
        """As `run`, with reports of its progress. Cancelling it keeps what has arrived."""
        unwanted = threading.Event()

        def stop_if_unwanted() -> None:
            if unwanted.is_set():
                raise asyncio.CancelledError

        async def report_progress() -> None:
            if self.size:
                done = self.done
                message = f"Downloading {title}: {in_words(done)} of {in_words(self.size)}."
                report(ModelStatus(state="downloading", progress=done / self.size, message=message))

        try:
            await report_progress()
            async with repeating(report_progress, every=_REPORT_SECONDS):
                return await in_daemon_thread(lambda: self.run(stop_if_unwanted))
        finally:
            unwanted.set()

    def _attempt(self, tick: Callable[[], None]) -> Path:
        from huggingface_hub import hf_hub_download, snapshot_download
        from huggingface_hub.utils.tqdm import disable_progress_bars

        with _explained(self.model):
            for file in self.large_files:
                file.fetch(tick)
            with disable_progress_bars():
                for name in self.names:  # one by one: an exit would wait for the library's threads
                    hf_hub_download(self.model, name, revision=self.commit)
                return Path(snapshot_download(self.model, allow_patterns=self.patterns))


def fetch(model: str, patterns: list[str]) -> Path:
    """A folder with the model's files. Once they are cached, no network is needed."""
    if folder := on_disk(model, patterns):
        return folder
    from rich.console import Console
    from rich.progress import Progress

    download = plan_download(model, patterns)
    console = Console(stderr=True)
    hidden = not console.is_terminal
    with Progress(console=console, transient=True, redirect_stdout=False, disable=hidden) as bar:
        task = bar.add_task(f"Downloading {Path(model).name}", total=download.size)
        return download.run(lambda: bar.update(task, completed=download.done))


def on_disk(model: str, patterns: list[str]) -> Path | None:
    """The folder that `model` names, or its folder in the hub's cache if that is complete."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder.resolve()
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        return Path(snapshot_download(model, allow_patterns=patterns, local_files_only=True))
    return None


def check_name(model: str) -> None:
    """Raise `SetupError` unless the hub could have a model of this name."""
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(model)
    except ValueError:
        raise SetupError(
            f"{model} is no folder here, and no name on the hub, which looks like owner/model."
        ) from None


def plan_download(model: str, patterns: list[str]) -> Download:
    """Ask the hub which files match, and how large they are."""
    from huggingface_hub import HfApi, RepoFile, constants, hf_hub_url
    from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]

    from openher_models.hub_file import HubFile

    check_name(model)
    with _explained(model):
        commit = HfApi().model_info(model, timeout=_ANSWER_SECONDS).sha or "main"
        tree = HfApi().list_repo_tree(model, revision=commit, recursive=True)
        files = {each.path: each for each in tree if isinstance(each, RepoFile)}
    names = list(filter_repo_objects(files, allow_patterns=patterns))
    blobs = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "blobs")
    large_files = [
        HubFile(hf_hub_url(model, name, revision=commit), lfs.size, blobs / lfs.sha256)
        for name in names
        if (lfs := files[name].lfs) and lfs.size and lfs.sha256.isalnum()
    ]
    return Download(model, patterns, commit, names, large_files)


@contextmanager
def _explained(model: str) -> Iterator[None]:
    """Turn a failure into a cause and a remedy. The library's words may hold a proxy's password."""
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    from openher_models.hub_file import DamagedFile

    failed = f"{model} could not be downloaded"
    try:
        yield
    except OfflineModeIsEnabled:
        raise SetupError(f"{failed}: HF_HUB_OFFLINE is set; unset it for one start.") from None
    except DamagedFile:
        raise SetupError(f"{failed}: it arrived damaged twice; check HF_ENDPOINT.") from None
    except HfHubHTTPError as error:
        answer = f"{failed}: the hub answered {error.response.status_code}"
        if error.response.status_code in _REFUSALS:
            raise SetupError(f"{answer}; check the name, or set HF_TOKEN if it is gated.") from None
        raise HubUnreachable(f"{answer}; wait, or name a mirror in HF_ENDPOINT.") from None
    except Exception as error:  # the hub raises from several families
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise NoRoom(f"{failed}: the disk is full; make room, or move HF_HOME.") from None
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
            raise SetupError(f"{failed}: {error.filename} is read-only; move HF_HOME.") from None
        raise HubUnreachable(
            f"{failed}: the hub cannot be reached ({type(error).__name__}); "
            "check the connection, or name a mirror in HF_ENDPOINT."
        ) from None
