"""Screens a message, and counts referrals without identities or text."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import structlog

from openher_contracts.base import Being, digest
from openher_contracts.bus.commands import GiveHelpline
from openher_contracts.frames import Say
from openher_contracts.notices import Notice, notice
from openher_gateway.safety.crisis import CrisisDetector
from openher_gateway.safety.helplines import helpline
from openher_language.detection import language_of
from openher_language.phrases import asks_if_human
from openher_runtime import metrics
from openher_runtime.service import Runtime
from openher_runtime.store import Change, Document, Documents, Store

_A_DAY = 86_400

log = structlog.get_logger()


class Referrals(Document):
    by_year: dict[int, int] = {}


def referrals(store: Store) -> Documents[Referrals]:
    return Documents(store, "referrals", Referrals)


class Screen:
    def __init__(self, runtime: Runtime, detector: CrisisDetector) -> None:
        self._runtime = runtime
        self._detector = detector
        self._threads = ThreadPoolExecutor(thread_name_prefix="screen")  # shared with no other work

    async def notices(
        self, being: Being, say: Say, timezone: str | None, minor: bool
    ) -> list[Notice]:
        found, language = await self.helplines(being, say, timezone), language_of(say.text)
        if minor:
            found.append(notice("minor", language))
        elif asks_if_human(say.text):
            found.append(notice("not_human", language))
        return found

    async def helplines(self, being: Being, say: Say, timezone: str | None) -> list[Notice]:
        loop = asyncio.get_running_loop()
        if not await loop.run_in_executor(self._threads, self._detector.detects, say.text):
            return []
        referral = GiveHelpline(
            being=being, id=say.id, language=language_of(say.text), timezone=timezone
        )
        return [await self.refer(referral)]

    async def refer(self, referral: GiveHelpline) -> Notice:
        await self._count(digest(referral.being.key, referral.id), self._runtime.clock())
        line = self._runtime.settings.helpline or helpline(referral.timezone, referral.language)
        return notice("crisis", referral.language, line)

    async def _count(self, message: str, now: datetime) -> None:
        def add_one(stored: Referrals | None) -> Change[Referrals]:
            counts = stored.by_year if stored else {}
            return Change(Referrals(by_year=counts | {now.year: counts.get(now.year, 0) + 1}))

        try:
            if await self._runtime.store.count(f"referred:{message}", _A_DAY) == 1:
                metrics.REFERRALS.add(1)
                await referrals(self._runtime.store).update("all", add_one)
        except Exception as error:  # the referral itself must never fail
            log.error("referral not counted", exc_info=error)
