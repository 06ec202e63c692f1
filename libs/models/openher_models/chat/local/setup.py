"""Picks a model that fits this machine, and has it fetched, prepared and loaded."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from openher_contracts.insight import ModelStatus
from openher_models.chat.local.background import BackgroundModel
from openher_models.chat.local.model import LocalModel, memory_bytes
from openher_models.chat.local.preparing import (
    check_source,
    is_prepared,
    prepare,
    prepared_folder,
    renew,
)
from openher_models.chat.readiness import Report
from openher_models.chat.types import ChatModel
from openher_models.disk_space import NoRoom
from openher_models.hub import HubUnreachable
from openher_runtime.errors import SetupError


class Candidate(NamedTuple):
    name: str
    download_gb: float
    machine_gb: float  # the memory a machine needs to prepare it beside its owner's other work


# Best first.
CANDIDATES = [
    Candidate("HuggingFaceTB/SmolLM3-3B", 6.2, 12),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3.4, 7),
    Candidate("HuggingFaceTB/SmolLM2-360M-Instruct", 0.7, 0),
]
_ADVICE = (
    "This small model is slow and easily confused. For a far better one, put a key such as "
    "ANTHROPIC_API_KEY or OPENAI_API_KEY in .env, or run Ollama (`ollama pull qwen3.5:9b`)."
)


async def open_local_model(
    name: str | None, timeout: float | None, notify: Callable[[str], None]
) -> ChatModel:
    """Return at once a model whose `status` says how its set-up is coming along."""
    if not find_spec("mistralrs"):
        raise SetupError("No local model runs on this machine. Set a provider's key or run Ollama.")
    if name:
        names = [name]
        if not is_prepared(name):
            check_source(name)
    else:
        candidates = _fitting_candidates()
        names = [each.name for each in candidates]
        if not is_prepared((best := candidates[0]).name):
            notify(f"No key is set, so fetching {best.name} ({best.download_gb} GB, once).")
    notify(_ADVICE)
    setup = _Setup(names, timeout or 120, notify)
    return BackgroundModel(setup.run, setup.label, setup.first_status())


def _fitting_candidates() -> list[Candidate]:
    """In the order to try. One that is already prepared wins, so that her voice stays."""
    memory_gb = memory_bytes() / 1e9
    fitting = [each for each in CANDIDATES if each.machine_gb <= memory_gb]
    return sorted(fitting, key=lambda each: not is_prepared(each.name))


class _Setup:
    """Prepares and loads the first of `names` that can be had."""

    def __init__(self, names: list[str], timeout: float, notify: Callable[[str], None]) -> None:
        self._names = list(names)
        self._current = names[0]
        self._timeout = timeout
        self._notify = notify
        self._told: set[str] = set()

    def label(self) -> str:
        return f"{Path(self._current).name}, on this machine"

    def first_status(self) -> ModelStatus:
        if is_prepared(self._current):
            return self._loading()
        return ModelStatus(state="downloading", message=f"Looking for {Path(self._current).name}.")

    async def run(self, report: Report) -> ChatModel:
        await self._prepare_one(report)
        try:
            await renew(self._current, report)
        except SetupError as error:
            self._notify(f"{error} Its earlier copy is used, which takes more memory.")
        report(self._loading())
        model = LocalModel(prepared_folder(self._current), self.label(), self._timeout)
        try:
            await model.load()
        except BaseException:
            await model.close()
            raise
        return model

    async def _prepare_one(self, report: Report) -> None:
        """A failure of the network is no reason to settle for less: the choice is for good."""
        for name in list(self._names):
            self._current = name
            try:
                if not is_prepared(name):
                    await prepare(name, report)
                return
            except HubUnreachable:
                raise
            except SetupError as error:
                if name == self._names[-1]:
                    raise
                if not isinstance(error, NoRoom):  # a later run may find room, but not a cure
                    self._names.remove(name)
                if name not in self._told:
                    self._told.add(name)
                    self._notify(f"{error} Trying a smaller model.")

    def _loading(self) -> ModelStatus:
        return ModelStatus(state="loading", message=f"Loading {Path(self._current).name}.")
