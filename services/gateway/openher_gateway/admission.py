"""Where every message enters: it is screened, checked, and published as `turn.received`."""

from contextlib import suppress

from openher_contracts.base import Being, Epoch
from openher_contracts.bus.commands import StoreUpload
from openher_contracts.bus.events import NoticeRaised, TurnReceived
from openher_contracts.frames import Say
from openher_contracts.messages import Modality
from openher_contracts.notices import AGE_QUESTION, Notice, notice
from openher_contracts.profile import Profile
from openher_gateway.problems import Problem
from openher_gateway.safety.age import says_minor
from openher_gateway.safety.screen import Screen
from openher_gateway.users.profiles import Profiles, StoredProfile
from openher_language.detection import language_of
from openher_runtime import metrics
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Unavailable
from openher_runtime.personas import PersonaCatalog
from openher_runtime.store import Store
from openher_runtime.tracing import trace_headers, traced

_MINUTE = 60
_NOTICES_PER_MINUTE = 5


class Admission:
    """Each check raises a `Problem` to refuse."""

    def __init__(
        self,
        bus: Bus,
        store: Store,
        clock: Clock,
        personas: PersonaCatalog,
        profiles: Profiles,
        screen: Screen,
        *,
        max_backlog: int,
        messages_per_minute: int,
    ) -> None:
        self._bus = bus
        self._store = store
        self._clock = clock
        self._personas = personas
        self._profiles = profiles
        self._screen = screen
        self._max_backlog = max_backlog
        self._messages_per_minute = messages_per_minute

    async def find_being(self, user: str, persona: str) -> Being:
        """Return the user's being, if they may talk to that persona."""
        personas = await self._personas.all(user)
        if persona not in personas:
            known = ", ".join(personas)
            raise Problem("unknown_persona", f"There is no persona {persona[:40]!r}. Try: {known}.")
        return Being(user=user, persona=persona)

    @traced("gateway accept")
    async def accept(
        self,
        being: Being,
        say: Say,
        *,
        replaces: str | None = None,
        modality: Modality = "text",
        upload: StoreUpload | None = None,
    ) -> list[Notice]:
        """Publish a message and return its notices. From then on it cannot be lost.

        It is screened first, so that a helpline is given whatever else refuses it. An `upload`
        is the message's file, which has been through `check_allowed` already.
        """
        try:
            stored = await self._profiles.note_contact(being)
        except Unavailable as error:
            raise _refusal(error, await self._screen.notices(being, say, Profile())) from None
        notices = await self._screen.notices(being, say, stored.profile)
        epoch = stored.epoch
        if upload and upload.epoch:  # they may have started over while the file was being read
            epoch = upload.epoch
        try:
            await self._check_age(being.user, stored, say)
            if upload:
                await self._bus.request(upload)
            else:
                await self.check_limits(being.user)
            received = TurnReceived(
                being=being,
                at=self._clock(),
                id=say.id,
                epoch=epoch,
                text=say.text,
                timezone=stored.profile.timezone,
                modality=modality,
                notices=notices,
                replaces=replaces,
                trace=trace_headers(),
            )
            await self._bus.publish(received)
        except (Problem, Unavailable) as error:
            await self._publish_notices(being, say, notices, epoch)
            raise _refusal(error, notices) from None
        return notices

    async def check_allowed(self, being: Being) -> Epoch:
        """Check age and limits for costly work with no text to screen. Return the user's epoch."""
        stored = await self._profiles.note_contact(being)
        if stored.profile.adult is False:
            raise Problem("minor", notice("minor", "en").text)
        if stored.age_in_doubt:
            raise Problem("confirm_age", AGE_QUESTION["en"])
        await self.check_limits(being.user)
        return stored.epoch

    async def check_limits(self, user: str) -> None:
        """Refuse if the system is overloaded. Else count one against the user's rate limit."""
        if self._bus.is_behind(self._max_backlog):
            raise Problem("busy", "The service is busy. Try again shortly.", retryable=True)
        limit = self._messages_per_minute
        if await self._store.count(f"messages:{user}", _MINUTE) > limit:
            reason = f"The limit is {limit} messages a minute."
            raise Problem("rate_limited", reason, retryable=True)

    async def add_helplines(self, being: Being, say: Say, problem: Problem) -> Problem:
        """Screen text that was refused before `accept`. Return `problem` with any helpline."""
        try:
            stored = await self._profiles.note_contact(being)
        except Unavailable:
            return problem.with_notices(await self._screen.helplines(being, say, timezone=None))
        helplines = await self._screen.helplines(being, say, stored.profile.timezone)
        await self._publish_notices(being, say, helplines, stored.epoch)
        return problem.with_notices(helplines)

    async def _check_age(self, user: str, stored: StoredProfile, say: Say) -> None:
        """Refuse a minor, and ask someone who sounds like one. Only their answer locks them out."""
        if stored.profile.adult is False:
            raise Problem("minor", "")  # the screen's notice supplies the words
        is_new_doubt = says_minor(say.text) and not stored.was_asked_about(say)
        if is_new_doubt:
            await self._profiles.doubt_age(user, say)
        if is_new_doubt or stored.age_in_doubt:
            raise Problem("confirm_age", AGE_QUESTION[language_of(say.text)])

    async def _publish_notices(
        self, being: Being, say: Say, notices: list[Notice], epoch: Epoch
    ) -> None:
        """Have a refused message's notices stored, up to a few a minute.

        This may fail, since the refusal itself always carries their text.
        """
        if not notices:
            return
        with suppress(Unavailable):
            if await self._store.count(f"notices:{being.key}", _MINUTE) <= _NOTICES_PER_MINUTE:
                now = self._clock()
                await self._bus.publish(
                    NoticeRaised(being=being, at=now, id=say.id, epoch=epoch, notices=notices)
                )


def _refusal(error: Problem | Unavailable, notices: list[Notice]) -> Problem:
    """Count a refused message, and return what its sender is told."""
    problem = Problem.of(error)
    metrics.REFUSALS.add(1, {"code": problem.frame.code})
    return problem.with_notices(notices)
