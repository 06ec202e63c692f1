"""Shows how a long step is coming along: a bar on a terminal, and now and then a line in a log."""

import asyncio
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from openher_contracts.insight import ModelStatus
from openher_host.console import notify
from openher_models.chat.readiness import POLL_SECONDS, Report
from openher_models.chat.types import ChatModel

if TYPE_CHECKING:
    from rich.live import Live

LINE_SECONDS = 20.0


class _Lines:
    """A line for each new step, and for a step that goes on."""

    def __init__(self) -> None:
        self._last = ModelStatus()
        self._at = 0.0

    def show(self, status: ModelStatus) -> None:
        last = self._last
        is_new = (status.state, status.progress is None) != (last.state, last.progress is None)
        is_due = status != last and time.monotonic() - self._at >= LINE_SECONDS
        if is_new or is_due:
            notify(status.message)
            self._last = status
            self._at = time.monotonic()

    def close(self) -> None:
        pass


class _Bar:
    """One line that changes, and is gone at the end. A failure is printed, so that it stays."""

    def __init__(self) -> None:
        self._live: Live | None = None
        self._failures = _Lines()

    def show(self, status: ModelStatus) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        if status.state == "failed":
            self.close()
            return self._failures.show(status)
        if self._live is None:
            self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._live.start()
        total = None if status.progress is None else 1
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(total, status.progress or 0, width=16), Text(status.message))
        self._live.update(row)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


@contextmanager
def showing_progress() -> Iterator[Report]:
    """Yield a function that shows a status on standard error."""
    display: _Bar | _Lines = _Bar() if sys.stderr.isatty() else _Lines()
    with closing(display):
        yield display.show


async def show_until_ready(model: ChatModel | None) -> None:
    """Show a model's set-up to its end. A failure is no end, since it may be tried again."""
    if model is None or model.status.state in ("ready", "resting"):
        return
    with showing_progress() as show:
        while (status := model.status).state not in ("ready", "resting"):
            show(status)
            await asyncio.sleep(POLL_SECONDS)
    notify(f"Ready to answer, with {model.label}.")
