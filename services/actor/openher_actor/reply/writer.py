"""Has the model write her reply, and streams her words or checks them first."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from openher_actor.prompts.full import full_prompt
from openher_actor.prompts.small import cache_warming_prompt, small_prompt
from openher_actor.reply import checks, deeds
from openher_actor.reply.deeds import Deeds, without_deeds
from openher_actor.reply.modality import is_invited
from openher_actor.reply.parser import chosen_modality, parse
from openher_actor.reply.stream import Draft
from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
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
from openher_models.reflex import Reflex
from openher_runtime.tasks import running

_MAX_ANSWER_CHARACTERS = 6000
_MAX_REWRITES = 2


@dataclass(frozen=True, slots=True)
class WrittenReply:
    monologue: str
    words: str
    modality: Modality
    photo_of: str
    deeds: Deeds


class ReplyWriter:
    """There is one for each model, and all beings share it."""

    def __init__(self, model: ChatModel, reflex: Reflex) -> None:
        self._model = model
        self._reflex = reflex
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
            reply = await self._write_to(draft, event, request)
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

    async def warm_cache(self, persona: Persona, event: TurnFelt, reply: PromptMessage) -> None:
        """Have a small model read the start of its next prompt, while the user reads her reply."""
        if self._model.small and (request := cache_warming_prompt(persona, event, reply)):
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
        if self._model.small:  # it was given only the first subject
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
                        draft.grow(without_deeds(answer))
        except Truncated:
            is_cut_short = True
        monologue, words = parse(without_deeds(answer))
        if is_cut_short:
            words = whole_sentences(words)
        if monologue:
            self._model_marks_thoughts = True
        done = self._deeds_in(answer, words, event, is_whole=not is_cut_short)
        if not (words or done.reminders or done.is_silent):
            raise ModelError("model_incomplete", "The model's answer had no words in it.")
        modality, photo_of = chosen_modality(answer)
        return WrittenReply(monologue, done.with_marks(words), modality, photo_of, done)

    def _deeds_in(self, answer: str, words: str, event: TurnFelt, *, is_whole: bool) -> Deeds:
        if event.turn.cause == "message":
            return deeds.of_reply(answer, event.context, event.at, is_whole=is_whole)
        if event.turn.cause == "outreach":
            return deeds.of_outreach(answer, event.context, event.at)
        return deeds.of_reminding(words, event.context, is_trusted=not self._model.small)


def _with_note(request: ChatRequest, note: str) -> ChatRequest:
    """The request with a note after the user's message, where a model heeds it most."""
    *earlier, last = request.messages
    content = f"{last['content']}\n({note})"
    return replace(request, messages=[*earlier, {"role": "user", "content": content}])
