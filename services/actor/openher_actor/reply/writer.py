"""Has the model write her reply, and streams her words or checks them first."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

import structlog

from openher_actor.prompts.full import full_prompt
from openher_actor.prompts.small import cache_warming_prompt, small_prompt
from openher_actor.reply import checks, farewell
from openher_actor.reply.modality import is_invited
from openher_actor.reply.parser import chosen_modality, parse
from openher_actor.reply.pressure import applies_pressure
from openher_actor.reply.stream import Draft
from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import PromptContext
from openher_contracts.frames import Delta
from openher_contracts.messages import Modality
from openher_contracts.persona import Persona
from openher_language.sentences import whole_sentences
from openher_models.chat.types import (
    ChatModel,
    ChatRequest,
    ModelError,
    TextChunk,
    Truncated,
    complete,
)
from openher_runtime.tasks import running

_MAX_ANSWER_CHARACTERS = 6000
_MAX_REWRITES = 2

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class WrittenReply:
    monologue: str
    words: str
    modality: Modality
    photo_of: str


class ReplyWriter:
    """There is one for each model, and all beings share it."""

    def __init__(self, model: ChatModel, *, farewell_timeout: float) -> None:
        self._model = model
        self._farewell_timeout = farewell_timeout
        # Whether this model has ever marked a monologue as asked. It is a fact about the model,
        # and holds nothing of any user, so it also serves a being who has no history yet.
        self._model_marks_thoughts = False

    async def write(
        self,
        persona: Persona,
        event: TurnFelt,
        *,
        modalities: list[Modality],
        photos: tuple[str, ...],
        before_first_words: Callable[[], Awaitable[None]],
        send: Callable[[Delta], Awaitable[None]],
    ) -> WrittenReply:
        """Write her reply, as text or in one of `modalities`, or raise `ModelError`.

        Her words go to `send` as they come. `before_first_words` may raise to stop them.
        """

        async def answer(request: ChatRequest) -> WrittenReply:
            trust_plain = not self._expects_marked_thoughts(event.context)
            draft = Draft(before_first_words, send, trust_plain=trust_plain)
            reply = await self._write_to(draft, persona, event, request)
            return replace(reply, modality=self._modality_of(reply, event.context, modalities))

        if self._model.small:
            return await answer(small_prompt(persona, event))
        if photos:
            try:
                return await answer(full_prompt(persona, event, modalities, photos))
            except ModelError as error:
                if error.code != "model_rejected":  # as by a model that takes no pictures after all
                    raise
        return await answer(full_prompt(persona, event, modalities, photos=()))

    async def warm_cache(self, persona: Persona, event: TurnFelt) -> None:
        """Have a small model read the start of its next prompt, while the user reads her reply."""
        if self._model.small and (request := cache_warming_prompt(persona, event)):
            with suppress(ModelError):  # if it matters, the next turn will say so
                await complete(self._model, request)

    def _expects_marked_thoughts(self, context: PromptContext) -> bool:
        """If so, unmarked text is most likely a thought, and is not shown while it streams."""
        return self._model_marks_thoughts or any(each.monologue for each in context.history)

    def _modality_of(
        self, reply: WrittenReply, context: PromptContext, allowed: list[Modality]
    ) -> Modality:
        """The modality that she chose, if it can be used, or else text."""
        modality = reply.modality
        if self._model.small and is_invited(context, "voice"):  # it cannot be trusted to choose
            modality = "voice"
        if modality not in allowed or (modality == "photo" and not reply.photo_of):
            return "text"
        return modality

    async def _write_to(
        self, draft: Draft, persona: Persona, event: TurnFelt, request: ChatRequest
    ) -> WrittenReply:
        """Stream the reply, or send it whole once it is checked. An outreach has no draft."""
        if event.turn.cause == "outreach":
            return await self._write_outreach(request)
        if checks.needs_checking(event.context):
            reply = await self._write_checked(persona, event.context, request)
            await draft.finish(reply.words)
            return reply
        async with running(draft.follow()):
            reply = await self._generate(request, draft)
            await draft.finish(reply.words)
        return reply

    async def _write_outreach(self, request: ChatRequest) -> WrittenReply:
        reply = await self._generate(request)
        if applies_pressure(reply.words):
            raise ModelError("model_rejected", "Her outreach used guilt, so it was not sent.")
        return reply

    async def _write_checked(
        self, persona: Persona, context: PromptContext, request: ChatRequest
    ) -> WrittenReply:
        """A reply without what she must not say. If nothing is left of it, she writes another."""
        reply = await self._generate(request)
        asked_if_human = checks.is_asked_if_human(context)
        leaving = checks.holds_on(reply.words) and await self._is_leaving(persona, context)
        reminded = checks.with_reminder(request, leaving=leaving, asked_if_human=asked_if_human)
        for rewrite in range(_MAX_REWRITES + 1):
            if rewrite > 0:
                reply = await self._generate(reminded)
            words = checks.permitted(reply.words, leaving=leaving, asked_if_human=asked_if_human)
            if words:
                return replace(reply, words=words)
        raise ModelError("model_incomplete", "The model wrote no reply that she may send.")

    async def _is_leaving(self, persona: Persona, context: PromptContext) -> bool:
        """Whether the user is saying goodbye. The model judges if it can, and else phrases do."""
        if not farewell.may_be_leaving(context):
            return False
        if not self._model.small:
            try:
                async with asyncio.timeout(self._farewell_timeout):
                    answer = await complete(self._model, farewell.question(context))
                return farewell.answer_in(answer)
            except (ModelError, TimeoutError, ValueError) as error:
                log.warning("farewell judged without the model", exc_info=error)
        return farewell.is_plain_farewell(context, persona.name)

    async def _generate(self, request: ChatRequest, draft: Draft | None = None) -> WrittenReply:
        """Make one call to the model. An answer that is cut short keeps its whole sentences."""
        answer = ""
        is_cut_short = False
        try:
            async with aclosing(self._model.stream(request)) as chunks:
                async for chunk in chunks:
                    if not isinstance(chunk, TextChunk):
                        continue
                    answer += chunk.text
                    if len(answer) > _MAX_ANSWER_CHARACTERS:
                        raise Truncated
                    if draft:
                        draft.grow(answer)
        except Truncated:
            is_cut_short = True
        monologue, words = parse(answer)
        if is_cut_short:
            words = whole_sentences(words)
        if monologue:
            self._model_marks_thoughts = True
        if not words:
            raise ModelError("model_incomplete", "The model's answer had no words in it.")
        modality, photo_of = chosen_modality(answer)
        return WrittenReply(monologue, words, modality, photo_of)
