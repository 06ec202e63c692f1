"""Finds the notices that a message calls for, and counts the helplines given."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import structlog

from openher_contracts.base import Being, digest
from openher_contracts.frames import Say
from openher_contracts.notices import Language, Notice, notice
from openher_contracts.profile import Profile
from openher_gateway.safety.crisis import CrisisDetector
from openher_gateway.safety.helplines import helpline
from openher_language.detection import language_of
from openher_language.phrases import asks_if_human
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
        self, store: Store, clock: Clock, detector: CrisisDetector, *, own_helpline: str | None
    ) -> None:
        self._store = store
        self._clock = clock
        self._detector = detector
        self._own_helpline = own_helpline
        self._threads = ThreadPoolExecutor(thread_name_prefix="screen")  # shared with no other work

    async def notices(self, being: Being, say: Say, profile: Profile) -> list[Notice]:
        """Return any helpline, then any notice that they are too young, or that she is an AI."""
        notices = await self.helplines(being, say, profile.timezone)
        if profile.adult is False:
            notices.append(notice("minor", language_of(say.text)))
        elif asks_if_human(say.text):
            notices.append(notice("not_human", language_of(say.text)))
        return notices

    async def helplines(self, being: Being, say: Say, timezone: str | None) -> list[Notice]:
        """Return one helpline if the message shows a crisis, or else none."""
        loop = asyncio.get_running_loop()
        if not await loop.run_in_executor(self._threads, self._detector.detects, say.text):
            return []
        return [await self.give_helpline(being, say.id, language_of(say.text), timezone)]

    async def give_helpline(
        self, being: Being, message_id: str, language: Language, timezone: str | None
    ) -> Notice:
        """Return the helpline for their region, and count a referral, once for each message."""
        await self._count_referral(digest(being.key, message_id))
        return notice("crisis", language, self._own_helpline or helpline(timezone, language))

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
