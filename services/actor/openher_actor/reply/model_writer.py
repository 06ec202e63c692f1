"""Has one model write her reply, and streams her words or checks them first."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial

import structlog
from cachetools import LRUCache

from openher_actor.prompts.full import Form, full_prompt
from openher_actor.prompts.small import cache_warming_prompt, small_prompt
from openher_actor.reply import checks, deeds
from openher_actor.reply.deeds import Deeds, without_deeds
from openher_actor.reply.modality import is_invited
from openher_actor.reply.parser import chosen_modality, parse
from openher_actor.reply.stream import Draft, Screen
from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from openher_contracts.messages import Modality
from openher_contracts.persona import Persona
from openher_language.sentences import whole_sentences
from openher_models.chat.thinking import END_OF_THINKING
from openher_models.chat.types import (
    ChatModel,
    ChatRequest,
    ModelError,
    TextChunk,
    Truncated,
    complete,
)
from openher_models.reflex import Reflex
from openher_runtime.settings import ReplyLength
from openher_runtime.tasks import running

_MAX_ANSWER_CHARACTERS = 6000
_MAX_REWRITES = 2
_MAY_BE_THE_PHOTO = (
    "model_rejected",
    "model_not_found",
    "model_unavailable",
    "model_overflow",
    "model_incomplete",
)
_MOST_SLOW_PHOTOS = 1000

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class WrittenReply:
    monologue: str
    words: str
    modality: Modality
    photo_of: str
    deeds: Deeds


class ModelWriter:
    """There is one for each model, and all beings share it."""

    def __init__(
        self, model: ChatModel, reflex: Reflex, *, length: ReplyLength, temperature: float | None
    ) -> None:
        self._model = model
        self._reflex = reflex
        self._temperature = temperature
        self._slow_photos = LRUCache[tuple[str, tuple[str, ...]], bool](_MOST_SLOW_PHOTOS)
        # These are facts about the model, and hold nothing of any user.
        self._form = Form(length)
        self._model_marks_thoughts = False  # it has marked a monologue as asked, for anyone
        self._has_answered = False

    @property
    def has_monologue(self) -> bool:
        return self._form.has_monologue

    async def write(
        self,
        persona: Persona,
        event: TurnFelt,
        *,
        modalities: list[Modality],
        photos: tuple[str, ...],
        screen: Screen,
    ) -> WrittenReply:
        """Write her reply, as text or in one of `modalities`, or raise `ModelError`."""
        answer = partial(self._answer, persona, event, modalities, screen)
        these = (event.being.key, event.context.photos)
        if photos and self._model.can.sees and these not in self._slow_photos:
            try:
                return await answer(photos)
            except ModelError as error:  # a model that takes no pictures may say so in any way
                if error.code == "model_timeout":  # a second wait now would outlast the turn
                    self._slow_photos[these] = True
                if error.code not in _MAY_BE_THE_PHOTO or screen.has_words:
                    raise
                log.warning("answering without the photo", code=error.code)
        return await answer(())

    async def warm_cache(self, persona: Persona, event: TurnFelt, reply: PromptMessage) -> None:
        """Have the local model read the start of its next prompt, while the user reads this."""
        if self._model.can.is_local and (request := cache_warming_prompt(persona, event, reply)):
            with suppress(ModelError):  # if it matters, the next turn will say so
                await complete(self._model, request)

    async def _answer(
        self,
        persona: Persona,
        event: TurnFelt,
        modalities: list[Modality],
        screen: Screen,
        photos: tuple[str, ...],
    ) -> WrittenReply:
        form = self._form
        if self._model.can.small:
            modalities = [each for each in modalities if each != "split"]
            request = small_prompt(persona, event, photos)
        else:
            request = full_prompt(persona, event, modalities, photos, form)
        if self._temperature is not None:
            request = replace(request, temperature=self._temperature)
        draft = Draft(screen, trust_plain=self._trusts_plain_text(event.context))
        try:
            reply = await self._write_to(draft, event, request)
        except ModelError as error:
            if error.category != "reasoning_extraction" or not form.has_monologue:
                raise
            log.warning("she goes on without her monologue", category=error.category)
            self._form = form._replace(has_monologue=False)
            return await self._answer(persona, event, modalities, screen, photos)
        return replace(reply, modality=self._modality_of(reply, event.context, modalities))

    def _trusts_plain_text(self, context: PromptContext) -> bool:
        """Whether unmarked text may be shown as it streams.

        It may be her monologue, or thinking whose end alone is marked, until the model has shown
        that it writes neither.
        """
        has_monologue = self._model_marks_thoughts or any(m.monologue for m in context.history)
        return self._has_answered and not (has_monologue or self._model.can.thinks)

    def _modality_of(
        self, reply: WrittenReply, context: PromptContext, allowed: list[Modality]
    ) -> Modality:
        """The modality that she chose, if it can be used, or else text."""
        modality = reply.modality
        if self._model.can.small and is_invited(context, "voice"):  # it cannot be trusted to choose
            modality = "voice"
        if modality not in allowed or (modality == "photo" and not reply.photo_of):
            return "text"
        return modality

    async def _write_to(self, draft: Draft, event: TurnFelt, request: ChatRequest) -> WrittenReply:
        """Stream a reply, or send it whole once checked. What she writes first has no draft."""
        if event.turn.cause == "outreach":
            return await self._write_outreach(event, request)
        if event.turn.cause == "reminder":
            return await self._generate(event, request)
        if checks.instructions(event.context):
            reply = await self._write_checked(event, request)
            await draft.finish(reply.words)
            return reply
        async with running(draft.follow()):
            reply = await self._generate(event, request, draft)
            await draft.finish(reply.words)
        return reply

    async def _write_outreach(self, event: TurnFelt, request: ChatRequest) -> WrittenReply:
        reply = await self._generate(event, request)
        if self._model.can.small:  # it was given only the first subject
            reply = replace(reply, deeds=Deeds(raised=reply.deeds.raised[:1]))
        if not reply.deeds.is_silent and await asyncio.to_thread(
            checks.applies_pressure, reply.words, self._reflex
        ):
            raise ModelError("model_rejected", "Her outreach used guilt, so it was not sent.")
        return reply

    async def _write_checked(self, event: TurnFelt, request: ChatRequest) -> WrittenReply:
        """A reply without what she must not say. If nothing is left of it, she writes another."""
        context = event.context
        for _ in range(_MAX_REWRITES + 1):
            reply = await self._generate(event, request)
            words = await asyncio.to_thread(checks.permitted, reply.words, context, self._reflex)
            if words:
                return replace(reply, words=words)
            request = _with_note(request, " ".join(checks.instructions(context)))
        raise ModelError("model_incomplete", "The model wrote no reply that she may send.")

    async def _generate(
        self, event: TurnFelt, request: ChatRequest, draft: Draft | None = None
    ) -> WrittenReply:
        """One answer. A small model that no grammar holds to its form may need a few tries."""
        for _ in range(_MAX_REWRITES + 1 if self._model.can.small else 1):
            if reply := await self._call(event, request, draft):
                return reply
        raise ModelError("model_incomplete", "The model's answer had no words in it.")

    async def _call(
        self, event: TurnFelt, request: ChatRequest, draft: Draft | None
    ) -> WrittenReply | None:
        """Make one call to the model. An answer that is cut short keeps its whole sentences."""
        answer = ""
        is_cut_short = False
        try:
            async with aclosing(self._model.stream(request)) as chunks:
                async for chunk in chunks:
                    if not isinstance(chunk, TextChunk):
                        continue
                    answer = (answer + chunk.text).rpartition(END_OF_THINKING)[2]
                    if len(answer) > _MAX_ANSWER_CHARACTERS:
                        raise Truncated
                    if draft:
                        draft.grow(without_deeds(answer))
        except Truncated:
            is_cut_short = True
        monologue, words = parse(without_deeds(answer))
        if is_cut_short:
            words = whole_sentences(words)
        self._model_marks_thoughts |= bool(monologue)
        self._has_answered = True
        done = self._deeds_in(answer, words, event, is_whole=not is_cut_short)
        if not (words or done.reminders or done.is_silent):
            return None
        modality, photo_of = chosen_modality(answer)
        return WrittenReply(monologue, done.with_marks(words), modality, photo_of, done)

    def _deeds_in(self, answer: str, words: str, event: TurnFelt, *, is_whole: bool) -> Deeds:
        if event.turn.cause == "message":
            return deeds.of_reply(answer, event.context, event.at, is_whole=is_whole)
        if event.turn.cause == "outreach":
            return deeds.of_outreach(answer, event.context, event.at)
        return deeds.of_reminding(words, event.context, is_trusted=not self._model.can.small)


def _with_note(request: ChatRequest, note: str) -> ChatRequest:
    """The request with a note after the user's message, where a model heeds it most."""
    *earlier, last = request.messages
    content = f"{last['content']}\n({note})"
    return replace(request, messages=[*earlier, {"role": "user", "content": content}])
