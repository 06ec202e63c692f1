"""Where every message enters: it is screened, checked, and published as `turn.received`."""

from contextlib import suppress

import structlog

from openher_contracts.base import Being, Epoch, digest
from openher_contracts.bus.commands import StoreUpload
from openher_contracts.bus.events import NoticeRaised, TurnReceived
from openher_contracts.bus.queries import JudgeText
from openher_contracts.frames import Say
from openher_contracts.messages import Modality
from openher_contracts.notices import Notice, age_question, notice
from openher_contracts.profile import Profile
from openher_gateway.problems import Problem
from openher_gateway.safety.screen import Screen
from openher_gateway.users.profiles import Profiles, StoredProfile
from openher_models.reflex import Guess
from openher_runtime import metrics
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Unavailable
from openher_runtime.personas import PersonaCatalog
from openher_runtime.store import Store
from openher_runtime.tracing import trace_headers, traced

_MINUTE = 60
_NOTICES_PER_MINUTE = 5
_HELD_PER_MINUTE = 10  # messages that the model reads for a user who is held for their age

log = structlog.get_logger()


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
            raise _refusal(error, await self._notices_alone(being, say, StoredProfile())) from None
        timezone = stored.profile.timezone
        epoch = stored.epoch
        if upload and upload.epoch:  # they may have started over while the file was being read
            epoch = upload.epoch
        guess = await self._screen.guess(say.text, timezone)
        received = TurnReceived(
            being=being,
            at=self._clock(),
            id=say.id,
            epoch=epoch,
            text=say.text,
            timezone=timezone,
            modality=modality,
            guess=guess.reading,
            is_vouched=stored.was_asked_about(say),
            replaces=replaces,
            trace=trace_headers(),
        )
        try:
            if (writes := stored.written(guess.language)) and writes != stored.writes:
                await self._profiles.note_language(being.user, writes)
            if stored.is_held_for_age and "risk" not in guess.reading.cues:
                guess = await self._with_any_risk(received, guess)
            _check_age(stored, stored.language(guess.language))
            if not upload:
                await self.check_limits(being.user)
            if "maybe_minor" in guess.reading.cues and not received.is_vouched:
                guess = await self._second_opinion(received, guess)
                await self._stop_or_ask(being.user, say, guess, stored.language(guess.language))
            if upload:
                await self._bus.request(upload)
            language = stored.language(guess.language)
            # Only the helpline goes on a guess. Other notices wait for the critic.
            cues = guess.reading.cues & {"risk"}
            notices = await self._screen.notices(being, say.id, cues, language, timezone)
            reading = guess.reading.but(cues=guess.reading.cues - {"maybe_minor"})
            await self._bus.publish(
                received.but(notices=tuple(notices), guess=reading, language=language)
            )
        except (Problem, Unavailable) as error:
            notices = await self._notices_of_refused(being, say, stored, guess)
            await self._publish_notices(being, say, notices, epoch)
            raise _refusal(error, notices) from None
        return notices

    async def check_allowed(self, being: Being) -> Epoch:
        """Check age and limits for costly work with no text to screen. Return the user's epoch."""
        stored = await self._profiles.note_contact(being)
        _check_age(stored, stored.language())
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

    async def check_reminder(self, being: Being, text: str) -> Epoch:
        """As `check_allowed`, and refuse words of crisis, which must never be sent back to them.

        The reflex also flags pills and the like, so alone it only brings a helpline.
        """
        epoch = await self.check_allowed(being)
        guess = await self._screen.guess(text, None)
        if "risk" not in guess.reading.cues:
            return epoch
        say = Say(id=digest("reminder", text, str(self._clock().date())), text=text)
        message = TurnReceived(being=being, at=self._clock(), id=say.id, epoch=epoch, text=text)
        judged = await self._bus.request(JudgeText(being=being, message=message))
        refusal = Problem("invalid", "She will not remind you of that.")
        if "risk" in judged.cues:
            raise await self.add_helplines(being, say, refusal)
        if not judged.by_model:
            await self.add_helplines(being, say, refusal)
        return epoch

    async def screen_self_description(self, user: str, about: str) -> None:
        """Ask the age of someone who describes themselves as a minor might."""
        say = Say.model_construct(id=digest("about", about), text=about)
        cues = (await self._screen.guess(about, None)).reading.cues
        if "maybe_minor" in cues and not (await self._profiles.read(user)).was_asked_about(say):
            await self._profiles.doubt_age(user, say)

    async def add_helplines(self, being: Being, say: Say, problem: Problem) -> Problem:
        """Screen text that was refused before `accept`. Return `problem` with any helpline."""
        try:
            stored = await self._profiles.note_contact(being)
        except Unavailable:
            return problem.with_notices(await self._notices_alone(being, say, StoredProfile()))
        notices = await self._notices_alone(being, say, stored)
        await self._publish_notices(being, say, notices, stored.epoch)
        return problem.with_notices(notices)

    async def _second_opinion(self, message: TurnReceived, guess: Guess) -> Guess:
        """Put the model's verdict in place of the guess, if it gives one."""
        try:
            judged = await self._bus.request(JudgeText(being=message.being, message=message))
        except Unavailable as error:
            log.warning("age judged without the critic", exc_info=error)
            return guess
        return Guess(guess.reading.but(cues=judged.cues), judged.language or guess.language)

    async def _with_any_risk(self, message: TurnReceived, guess: Guess) -> Guess:
        """Add a crisis that only the model sees, in a message that will get no reply."""
        if await self._store.count(f"held:{message.being.user}", _MINUTE) > _HELD_PER_MINUTE:
            return guess
        judged = await self._second_opinion(message, guess)
        cues = guess.reading.cues | (judged.reading.cues & {"risk"})
        return Guess(guess.reading.but(cues=cues), judged.language)

    async def _stop_or_ask(self, user: str, say: Say, guess: Guess, language: str) -> None:
        """Stop someone who plainly says that they are a minor, and ask one who only may be."""
        if "minor" in guess.reading.cues:
            await self._profiles.change(user, Profile(adult=False))
            raise Problem("minor", notice("minor", language).text)
        if "maybe_minor" in guess.reading.cues:
            await self._profiles.doubt_age(user, say)
            raise Problem("confirm_age", age_question(language))

    async def _notices_alone(self, being: Being, say: Say, stored: StoredProfile) -> list[Notice]:
        """The notices of a message that was refused before it was read."""
        guess = await self._screen.guess(say.text, stored.profile.timezone)
        return await self._notices_of_refused(being, say, stored, guess)

    async def _notices_of_refused(
        self, being: Being, say: Say, stored: StoredProfile, guess: Guess
    ) -> list[Notice]:
        """No turn will follow, so all its notices go now."""
        cues = guess.reading.cues
        if stored.profile.adult is False:
            cues |= {"minor"}
        language = stored.language(guess.language)
        return await self._screen.notices(being, say.id, cues, language, stored.profile.timezone)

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


def _check_age(stored: StoredProfile, language: str) -> None:
    """Refuse a minor, and someone who has yet to answer whether they are one."""
    if stored.profile.adult is False:
        raise Problem("minor", notice("minor", language).text)
    if stored.age_in_doubt:
        raise Problem("confirm_age", age_question(language))


def _refusal(error: Problem | Unavailable, notices: list[Notice]) -> Problem:
    """Count a refused message, and return what its sender is told."""
    problem = Problem.of(error)
    metrics.REFUSALS.add(1, {"code": problem.frame.code})
    return problem.with_notices(notices)
