"""What the gateway stores of each user: their settings, their age, and whom they have met."""

import asyncio
import secrets
from collections.abc import Callable
from typing import Self

from openher_contracts.base import Being, Epoch, digest
from openher_contracts.bus.events import ProfileChanged
from openher_contracts.frames import Say
from openher_contracts.notices import has_notices
from openher_contracts.profile import Profile
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.store import Change, Document, Documents, Store

_MAX_ASKED_ABOUT = 16


class StoredProfile(Document):
    profile: Profile = Profile()
    met: frozenset[str] = frozenset()  # personas written to, so that a removed one is erased too
    epoch: Epoch = Epoch(series="", number=0)
    met_in: dict[str, int] = {}  # the epoch's number when each persona was last written to
    age_in_doubt: bool = False  # they have been asked whether they are an adult
    asked_about: tuple[str, ...] = ()  # digests of the messages that raised that question
    writes: str | None = None  # the language of their last message that left no doubt of it

    @classmethod
    def new(cls) -> Self:
        return cls(epoch=Epoch(series=secrets.token_hex(8), number=0))

    def language(self, of_message: str | None = None) -> str:
        """The tag for their notices: the one that they chose, or else the one they write."""
        tags = [tag for tag in (self.profile.language, self.written(of_message)) if tag]
        return next(filter(has_notices, tags), tags[0] if tags else "en")

    def written(self, of_message: str | None) -> str | None:
        """The language that they write. A message in "zh" says nothing against "zh-Hant"."""
        if of_message is None or (self.writes or "").startswith(f"{of_message}-"):
            return self.writes
        return of_message

    @property
    def is_held_for_age(self) -> bool:
        return self.profile.adult is False or self.age_in_doubt

    def digests_of(self, say: Say) -> list[str]:
        """Return what a message is known again by: its id, as a recording must be, or its text."""
        series = self.epoch.series
        return [digest(series, "id", say.id), digest(series, "text", say.text)]

    def was_asked_about(self, say: Say) -> bool:
        return any(each in self.asked_about for each in self.digests_of(say))


def _stored_profiles(store: Store) -> Documents[StoredProfile]:
    return Documents(store, "profile", StoredProfile)


async def clear_minor(store: Store, user: str) -> bool:
    """Undo a user's word that they are a minor, for the operator. False if they gave none."""
    documents = _stored_profiles(store)
    stored = await documents.get(user)
    if stored is None or stored.profile.adult is not False:
        return False
    cleared = stored.but(profile=stored.profile.but(adult=None))
    await documents.update(user, lambda _: Change(cleared))
    return True


class Profiles:
    def __init__(self, bus: Bus, store: Store, clock: Clock) -> None:
        self._bus = bus
        self._store = store
        self._clock = clock
        self._documents = _stored_profiles(store)

    async def get(self, user: str) -> Profile:
        stored = await self.read(user)
        return stored.profile

    async def for_outreach(self, user: str) -> Profile:
        """Return their profile, with outreach off while their age is in doubt."""
        stored = await self.read(user)
        if stored.age_in_doubt:
            return stored.profile.but(outreach=False)
        return stored.profile

    async def change(self, user: str, changes: Profile) -> Profile:
        """Apply the fields of `changes` that were given. A minor stays one, with no outreach."""
        sent = changes.sent()

        def apply(stored: StoredProfile) -> StoredProfile:
            profile = stored.profile.but(**sent)
            if stored.profile.adult is False or profile.adult is False:
                profile = profile.but(adult=False, outreach=False)
            in_doubt = stored.age_in_doubt and changes.adult is None
            return stored.but(profile=profile, age_in_doubt=in_doubt)

        stored = await self._update(user, apply)
        if stored.profile.outreach:  # one who already misses them may now be free to write
            now = self._clock()
            events = [ProfileChanged(being=being, at=now) for being in await self.beings_met(user)]
            await asyncio.gather(*map(self._bus.publish, events))
        return stored.profile

    async def note_contact(self, being: Being) -> StoredProfile:
        """List the being for export and erasure. Call it before anything is sent to her."""

        def note(stored: StoredProfile) -> StoredProfile:
            if stored.met_in.get(being.persona) == stored.epoch.number:
                return stored
            met_in = stored.met_in | {being.persona: stored.epoch.number}
            return stored.but(met=stored.met | {being.persona}, met_in=met_in)

        return await self._update(being.user, note)

    async def beings_met(self, user: str) -> list[Being]:
        stored = await self.read(user)
        return [Being(user=user, persona=persona) for persona in sorted(stored.met)]

    async def doubt_age(self, user: str, say: Say) -> None:
        """Note that `say` put their age in doubt. Once they say they are an adult, it passes."""

        def doubt(stored: StoredProfile) -> StoredProfile:
            asked_about = (*stored.asked_about, *stored.digests_of(say))
            return stored.but(age_in_doubt=True, asked_about=asked_about[-_MAX_ASKED_ABOUT:])

        await self._update(user, doubt)

    async def raise_age_question(self, user: str, epoch: Epoch | None, message_id: str) -> None:
        """Put their age in doubt for a hint in an accepted message, unless they have been asked."""

        def doubt(stored: StoredProfile) -> StoredProfile:
            if stored.asked_about or stored.epoch != epoch:
                return stored
            asked_about = (digest(stored.epoch.series, "id", message_id),)
            return stored.but(age_in_doubt=True, asked_about=asked_about)

        if (await self.read(user)).epoch == epoch:  # or else they have since been erased
            await self._update(user, doubt)

    async def note_language(self, user: str, language: str) -> None:
        await self._update(user, lambda stored: stored.but(writes=language))

    async def begin_epoch(self, user: str, *, even_if_damaged: bool = False) -> StoredProfile:
        """Make all that they have sent so far older than all that they send from now on."""

        def advance(stored: StoredProfile) -> StoredProfile:
            epoch = stored.epoch.but(number=stored.epoch.number + 1)
            return stored.but(epoch=epoch, asked_about=())

        def salvage(remains: StoredProfile) -> Change[StoredProfile]:
            fresh = StoredProfile.new().but(profile=remains.profile, met=remains.met)
            return Change(advance(fresh))

        return await self._update(user, advance, salvage if even_if_damaged else None)

    async def erase(self, user: str, since: Epoch) -> None:
        """Erase all but their word that they are a minor, and the beings written to `since`."""

        def what_stays(stored: StoredProfile) -> StoredProfile:
            if stored.epoch.series != since.series:  # another erasure was first
                return stored
            met_in = {name: last for name, last in stored.met_in.items() if last >= since.number}
            profile = Profile(adult=False) if stored.profile.adult is False else Profile()
            return StoredProfile(
                profile=profile, met=frozenset(met_in), epoch=stored.epoch, met_in=met_in
            )

        def is_blank(stored: StoredProfile) -> bool:
            return stored == StoredProfile(epoch=stored.epoch)

        await self._update(user, what_stays)
        await self._documents.delete(user, is_blank)
        await self._store.purge()

    async def read(self, user: str) -> StoredProfile:
        return await self._documents.get(user) or StoredProfile()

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
