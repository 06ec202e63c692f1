"""Each user's fair share of the gateway: one job of a kind at a time, a quarter of its time.

Every request and frame is a job in one of its user's queues. A user who sends too much waits
for their own earlier jobs, and nobody else does.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Literal
from weakref import WeakValueDictionary

from cachetools import TTLCache

# Kinds have separate queues so that a long import, say, never holds up a message or a deletion.
JobKind = Literal["message", "media", "read", "change", "transfer"]

TIME_SHARE = 0.25
BURST_SECONDS = 0.5  # of work, which a user who has been idle gets with no wait
MESSAGE_BURST_SECONDS = 3.0  # enough for a minute's messages, sent at once
LONGEST_WAIT = 5.0
MAX_HELD_BYTES = 16 * 2**20
_JOB_SECONDS = 0.001  # parsing and signing in, which come before a job is timed
_REFUSAL_SECONDS = 0.01
_BYTES_PER_SECOND = 200e6  # through the web server
_ACTIVE_SECONDS = 60
_MAX_ACTIVE_USERS = 10_000


def resume_time(previous: float, *, work: float, now: float, burst: float) -> float:
    """Return when a user may go on, after `work` more seconds. It is a token bucket of time."""
    saved_since = max(previous, now - work - burst / TIME_SHARE)
    return min(saved_since + work / TIME_SHARE, now + LONGEST_WAIT)


class Throttle:
    """Keeps one kind of a user's work within their share of time, while others want the rest."""

    def __init__(self, is_contended: Callable[[], bool], burst: float = BURST_SECONDS) -> None:
        self._is_contended = is_contended
        self._burst = burst
        self._resume_at = float("-inf")

    def charge(self, seconds: float = 0, *, size: int = 0) -> None:
        """Count work that took `seconds`, and `size` bytes that came or went."""
        work = seconds + size / _BYTES_PER_SECOND
        self._resume_at = resume_time(
            self._resume_at, work=work, now=time.monotonic(), burst=self._burst
        )

    async def wait(self) -> None:
        """Sleep off any work beyond the share."""
        seconds = self._resume_at - time.monotonic()
        if seconds > 0 and self._is_contended():
            await asyncio.sleep(seconds)


class JobQueue:
    """One user's jobs of one kind, in order of arrival."""

    def __init__(self, throttle: Throttle) -> None:
        self.throttle = throttle
        self.requests = 0  # open HTTP requests, waiting or not
        self._working = asyncio.Lock()
        self._held_bytes = 0
        self._bytes_freed = asyncio.Event()

    @asynccontextmanager
    async def job(self) -> AsyncIterator["Job"]:
        """Wait until earlier jobs have finished and freed enough memory, and for the throttle."""
        await self._working.acquire()
        try:
            while self._held_bytes > MAX_HELD_BYTES:
                self._bytes_freed.clear()
                await self._bytes_freed.wait()
            await self.throttle.wait()
            await asyncio.sleep(0)  # a run of jobs that never wait must not keep the loop
        except BaseException:
            self._working.release()
            raise
        job = Job(self._on_finished, self._on_held)
        try:
            yield job
        finally:
            job.finish()
            self._held_bytes -= job.held_bytes
            self._bytes_freed.set()

    def _on_finished(self, seconds: float) -> None:
        self.throttle.charge(seconds + _JOB_SECONDS)
        self._working.release()

    def _on_held(self, size: int) -> None:
        self._held_bytes += size


class Job:
    """The work for one request or frame."""

    def __init__(
        self, on_finished: Callable[[float], None], on_held: Callable[[int], None]
    ) -> None:
        self.held_bytes = 0
        self._on_finished = on_finished
        self._on_held = on_held
        self._started = time.monotonic()
        self._finished = False

    def hold(self, size: int) -> None:
        """Count memory that stays in use until the job's block ends, even after `finish`."""
        self.held_bytes += size
        self._on_held(size)

    def finish(self) -> None:
        """Let the next job start: all that is left of this one is waiting."""
        if not self._finished:
            self._finished = True
            self._on_finished(time.monotonic() - self._started)

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Keep the job's place, but do not count a wait for the network as work."""
        paused = time.monotonic()
        try:
            yield
        finally:
            self._started += time.monotonic() - paused


class Share:
    """All that one user has under way on this gateway."""

    def __init__(self, is_contended: Callable[[], bool]) -> None:
        self.sockets = 0
        self.frames_in = Throttle(is_contended)
        self.frames_out = Throttle(is_contended)
        self.large_frame_lock = asyncio.Lock()  # their sockets read one large frame at a time
        self._refusals = Throttle(is_contended)
        self._queues: dict[JobKind, JobQueue] = {}
        self._is_contended = is_contended

    def queue(self, kind: JobKind) -> JobQueue:
        if kind not in self._queues:
            burst = MESSAGE_BURST_SECONDS if kind == "message" else BURST_SECONDS
            self._queues[kind] = JobQueue(Throttle(self._is_contended, burst))
        return self._queues[kind]

    async def throttle_refusal(self, size: int = 0) -> None:
        """Return at once, unless a client answers refusals by trying again in a loop."""
        self._refusals.charge(_REFUSAL_SECONDS, size=size)
        await self._refusals.wait()


class Shares:
    """Finds a user's share. One who has the gateway to themselves is never throttled."""

    def __init__(self, *, clustered: bool) -> None:
        self._clustered = clustered  # other gateways' users need the same services
        self._in_use: WeakValueDictionary[str, Share] = WeakValueDictionary()
        self._active: TTLCache[str, Share] = TTLCache(_MAX_ACTIVE_USERS, _ACTIVE_SECONDS)

    def of(self, user: str) -> Share:
        """Return the user's share, and count them as active."""
        share = self._in_use.get(user) or Share(partial(self._has_others, user))
        self._in_use[user] = share
        self._active[user] = share
        return share

    def _has_others(self, user: str) -> bool:
        if self._clustered:
            return True
        if user in self._active:
            return len(self._active) > 1
        return len(self._active) > 0
