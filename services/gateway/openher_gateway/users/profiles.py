"""Each user's own settings."""

import asyncio
import secrets
from collections.abc import Callable
from typing import Any, Self

from openher_contracts.base import Being, Epoch, digest
from openher_contracts.bus.events import ProfileChanged
from openher_contracts.frames import Say
from openher_contracts.profile import Profile
from openher_runtime.service import Runtime
from openher_runtime.store import Change, Document, Documents, Store

_MAX_ASKED = 16


class StoredProfile(Document):
    profile: Profile = Profile()
    met: frozenset[str] = frozenset()  # even a persona that has since been removed is erased
    epoch: Epoch = Epoch(series="", number=0)
    met_in: dict[str, int] = {}  # the epoch's number when each persona was last written to
    age_in_doubt: bool = False  # they have been asked whether they are an adult
    asked_about: tuple[str, ...] = ()  # digests of the messages that raised that question

    @classmethod
    def new(cls) -> Self:
        return cls(epoch=Epoch(series=secrets.token_hex(8), number=0))

    def marks(self, say: Say) -> tuple[str, str]:
        """A message is known again by its id, as a recording must be, or by its text."""
        return digest(self.epoch.series, "id", say.id), digest(self.epoch.series, "text", say.text)

    def was_asked_about(self, say: Say) -> bool:
        return any(mark in self.asked_about for mark in self.marks(say))


async def clear_minor(store: Store, user: str) -> bool:
    """For the operator. False if there was nothing to clear."""
    documents = Documents(store, "profile", StoredProfile)
    stored = await documents.get(user)
    if stored is None or stored.profile.adult is not False:
        return False
    cleared = stored.model_copy(
        update={"profile": stored.profile.model_copy(update={"adult": None})}
    )
    await documents.update(user, lambda _: Change(cleared))
    return True


class Profiles:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._documents = Documents(runtime.store, "profile", StoredProfile)

    async def get(self, user: str) -> Profile:
        return (await self._documents.get(user) or StoredProfile()).profile

    async def for_outreach(self, user: str) -> Profile:
        """She does not write first to someone who has yet to say that they are an adult."""
        stored = await self._documents.get(user) or StoredProfile()
        paused = {"outreach": False} if stored.age_in_doubt else {}
        return stored.profile.model_copy(update=paused)

    async def meet(self, being: Being) -> StoredProfile:
        """List the being for export and erasure. Call it before anything is sent to her."""

        def note(stored: StoredProfile) -> StoredProfile:
            if stored.met_in.get(being.persona) == stored.epoch.number:
                return stored
            met_in = stored.met_in | {being.persona: stored.epoch.number}
            return stored.but(met=stored.met | {being.persona}, met_in=met_in)

        return await self._update(being.user, note)

    async def met(self, user: str) -> list[Being]:
        stored = await self._documents.get(user) or StoredProfile()
        return [Being(user=user, persona=persona) for persona in sorted(stored.met)]

    async def doubt_age(self, user: str, say: Say) -> None:
        """Pause the talk until they answer. After a yes, the same message passes."""

        def ask(stored: StoredProfile) -> StoredProfile:
            marks = (*stored.asked_about, *stored.marks(say))[-_MAX_ASKED:]
            return stored.but(age_in_doubt=True, asked_about=marks)

        await self._update(user, ask)

    async def begin_epoch(self, user: str, *, erasing: bool = False) -> StoredProfile:
        """Make all that they have sent so far older than all that they send from now on."""

        def advance(stored: StoredProfile) -> StoredProfile:
            epoch = Epoch(series=stored.epoch.series, number=stored.epoch.number + 1)
            return stored.but(epoch=epoch, asked_about=())

        def salvage(remains: StoredProfile) -> Change[StoredProfile]:
            fresh = StoredProfile.new().but(profile=remains.profile, met=remains.met)
            return Change(advance(fresh))

        return await self._update(user, advance, salvage if erasing else None)

    async def erase(self, user: str, since: Epoch) -> None:
        """What stays is that they said they are a minor, and the beings written to `since`."""

        def left_of(stored: StoredProfile) -> StoredProfile:
            if stored.epoch.series != since.series:  # another erasure was first
                return stored
            met_in = {name: last for name, last in stored.met_in.items() if last >= since.number}
            profile = Profile(adult=False) if stored.profile.adult is False else Profile()
            return StoredProfile(profile=profile, met={*met_in}, epoch=stored.epoch, met_in=met_in)

        await self._update(user, left_of)
        await self._documents.delete(user, lambda left: left == StoredProfile(epoch=left.epoch))
        await self._runtime.store.purge()

    async def change(self, user: str, **changes: Any) -> Profile:
        def apply(stored: StoredProfile) -> StoredProfile:
            profile = stored.profile.model_copy(update=changes)
            if False in (stored.profile.adult, profile.adult):
                profile = profile.model_copy(update={"adult": False, "outreach": False})
            in_doubt = stored.age_in_doubt and changes.get("adult") is None
            return stored.but(profile=profile, age_in_doubt=in_doubt)

        profile = (await self._update(user, apply)).profile
        if profile.outreach:  # one who already misses them may now be free to write
            now, bus = self._runtime.clock(), self._runtime.bus
            beings = await self.met(user)
            await asyncio.gather(*(bus.publish(ProfileChanged(being=b, at=now)) for b in beings))
        return profile

    async def _update(
        self,
        user: str,
        change: Callable[[StoredProfile], StoredProfile],
        if_damaged: Callable[[StoredProfile], Change[StoredProfile]] | None = None,
    ) -> StoredProfile:
        updated = await self._documents.update(
            user, lambda old: Change(change(old or StoredProfile.new())), if_damaged=if_damaged
        )
        return updated.document
