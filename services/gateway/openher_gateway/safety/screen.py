"""Reads a message by reflex, words the notices that it calls for, and counts helplines."""

import asyncio
from collections.abc import Set
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import structlog

from openher_contracts.base import Being, digest
from openher_contracts.notices import Notice, notice
from openher_contracts.vocabulary import Cue
from openher_gateway.safety.helplines import helpline
from openher_models.reflex import Guess, Reflex
from openher_runtime import metrics
from openher_runtime.clock import Clock
from openher_runtime.store import Change, Document, Documents, Store

_DAY = 86_400

log = structlog.get_logger()


class Referrals(Document):
    """How many messages got a helpline. It holds no identities and no text."""

    by_year: dict[int, int] = {}


def referrals(store: Store) -> Documents[Referrals]:
    return Documents(store, "referrals", Referrals)


class Screen:
    """The operator's `own_helpline` takes the place of every region's."""

    def __init__(
        self, store: Store, clock: Clock, reflex: Reflex, *, own_helpline: str | None
    ) -> None:
        self._store = store
        self._clock = clock
        self._reflex = reflex
        self._own_helpline = own_helpline
        # Shared with no other work. More than one would crowd the event loop off a small machine.
        self._thread = ThreadPoolExecutor(1, "screen")

    async def guess(self, text: str, timezone: str | None) -> Guess:
        """Have the reflex read a message."""
        read = partial(self._reflex.read, text, self._clock(), timezone)
        return await asyncio.get_running_loop().run_in_executor(self._thread, read)

    async def notices(
        self, being: Being, id: str, cues: Set[Cue], language: str, timezone: str | None
    ) -> list[Notice]:
        """Return any helpline, then any notice that they are too young, or that she is an AI.

        A referral is counted once for each message.
        """
        notices = []
        if "risk" in cues:
            await self._count_referral(digest(being.key, id))
            line = self._own_helpline or helpline(timezone, language)
            notices.append(notice("crisis", language, line))
        if "minor" in cues:
            notices.append(notice("minor", language))
        elif "asks_if_human" in cues:
            notices.append(notice("not_human", language))
        return notices

    async def _count_referral(self, message_digest: str) -> None:
        year = self._clock().year

        def add_one(stored: Referrals | None) -> Change[Referrals]:
            counts = stored.by_year if stored else {}
            return Change(Referrals(by_year=counts | {year: counts.get(year, 0) + 1}))

        try:
            if await self._store.count(f"referred:{message_digest}", _DAY) == 1:
                metrics.REFERRALS.add(1)
                await referrals(self._store).update("all", add_one)
        except Exception as error:  # the helpline must be given all the same
            log.error("referral not counted", exc_info=error)
