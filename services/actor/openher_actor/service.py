"""turn.felt → her words as they come → turn.replied"""

import asyncio
import base64
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

import structlog

from openher_actor.media.generator import MediaGenerator
from openher_actor.prompts.full import full_prompt
from openher_actor.prompts.small import head_start, small_prompt
from openher_actor.reply import farewell
from openher_actor.reply.checks import (
    guarded,
    holds_on,
    is_asked_if_human,
    is_guarded,
    with_reminder,
)
from openher_actor.reply.modality import is_invited, open_to_her
from openher_actor.reply.parser import ParsedReply, chosen_way, parse, whole_sentences
from openher_actor.reply.pressure import presses
from openher_actor.reply.stream import Draft
from openher_contracts.bus.commands import ClaimTurn, GiveHelpline
from openher_contracts.bus.events import NoticeRaised, TurnFelt, TurnReplied
from openher_contracts.bus.queries import ReadAbilities, ReadFile
from openher_contracts.insight import Abilities
from openher_contracts.messages import Modality, clip
from openher_language.detection import language_of
from openher_models.chat.types import ChatModel, ChatRequest, ModelError, Truncated, complete
from openher_models.media.choice import MediaProviders
from openher_runtime import metrics
from openher_runtime.bus import Router
from openher_runtime.errors import Declined
from openher_runtime.service import Runtime
from openher_runtime.store import lease
from openher_runtime.tasks import running
from openher_runtime.turns import fail_turn

_LEASE_SECONDS = 5
_LONGEST_ANSWER = 6000
_REWRITES = 2

log = structlog.get_logger()


class Overtaken(Exception):
    """The user has written again, and a newer turn answers it all."""


class Actor:
    def __init__(self, runtime: Runtime, model: ChatModel, media_providers: MediaProviders) -> None:
        self._runtime, self._bus, self._model = runtime, runtime.bus, model
        ways: dict[Modality, object] = {
            "split": not model.small,
            "voice": media_providers.voice,
            "photo": media_providers.image_model,
        }
        self._configured = {way for way, provider in ways.items() if provider}
        self._at_work: dict[str, tuple[int, asyncio.Timeout]] = {}
        self._kept_form = False

    async def on_felt(self, event: TurnFelt) -> None:
        with suppress(Overtaken):
            await self._hold_floor(event, speaking=False)
            name = f"speaking:{event.being.key}:{event.turn.id}"
            async with lease(self._runtime.store, name, _LEASE_SECONDS):
                await self._answer(event)

    async def _answer(self, event: TurnFelt) -> None:
        try:
            async with self._in_time(event):
                ways = open_to_her(event.context, self._configured)
                text, reply = await self._try(event, ways)
        except ModelError as error:
            log.warning("no reply", code=error.code, cause=str(error))
            return await self._fail(event, error)
        modality, photo_of = chosen_way(text)
        if self._model.small and is_invited(
            event.context, "voice"
        ):  # it cannot be trusted to choose
            modality = "voice"
        replied = TurnReplied(
            being=event.being,
            at=self._runtime.clock(),
            turn=event.turn,
            text=reply.words,
            monologue=clip(reply.monologue, 1000),
            modality=modality if modality in ways and (photo_of or modality != "photo") else "text",
            photo_of=photo_of,
            state=event.state,
            shifted=event.shifted,
        )
        await self._bus.publish(replied, once=event.turn.id)
        if self._model.small:
            await self._read_ahead(event)

    async def _fail(self, event: TurnFelt, error: ModelError) -> None:
        """End the turn. A message that the provider refused as self-harm gets a helpline."""
        message = str(error)
        if error.self_harm and not event.turn.is_outreach and not event.context.in_crisis:
            id = event.turn.reply_to[-1]
            language = language_of(event.context.unanswered[-1].text)
            helpline = await self._bus.request(
                GiveHelpline(
                    being=event.being, id=id, language=language, timezone=event.context.timezone
                )
            )
            await self._hold_floor(event, speaking=False)  # not if they have since started over
            await self._bus.publish(
                NoticeRaised(being=event.being, at=self._runtime.clock(), id=id, notices=[helpline])
            )
            message = f"{helpline.text} {message}"  # a client may stop listening at the error
        await fail_turn(self._bus, self._runtime.clock, event, error.code, message)

    async def _read_ahead(self, event: TurnFelt) -> None:
        if request := head_start(await self._runtime.personas.get(event.being), event):
            with suppress(ModelError):  # if it matters, the next turn will say so
                await complete(self._model, request)

    @asynccontextmanager
    async def _in_time(self, event: TurnFelt) -> AsyncIterator[None]:
        """Time is up at the turn's limit, or at once when a newer turn of hers arrives here."""
        key, seconds = event.being.key, self._runtime.settings.turn_timeout
        if key in self._at_work:
            attempt, other = self._at_work[key]
            if attempt > event.turn.attempt:
                raise Overtaken
            if not other.expired():
                other.reschedule(0)
        ours = self._at_work[key] = (event.turn.attempt, asyncio.timeout(seconds))
        try:
            async with ours[1]:
                yield
        except TimeoutError:
            if self._at_work.get(key) is not ours:
                raise Overtaken from None
            message = f"The model had not finished after {seconds:g} seconds."
            raise ModelError("model_timeout", message) from None
        finally:
            if self._at_work.get(key) is ours:
                del self._at_work[key]

    async def _try(self, event: TurnFelt, ways: list[Modality]) -> tuple[str, ParsedReply]:
        persona = await self._runtime.personas.get(event.being)
        if self._model.small:
            return await self._speak(event, small_prompt(persona, event))
        if photos := await self._photos(event):
            try:
                return await self._speak(event, full_prompt(persona, event, ways, photos))
            except ModelError as error:  # as from a model that turns out not to take pictures
                if error.code != "model_rejected":
                    raise
        return await self._speak(event, full_prompt(persona, event, ways, ()))

    async def _photos(self, event: TurnFelt) -> tuple[str, ...]:
        files = []
        for id in event.context.photos if self._model.sees else ():
            with suppress(Declined):  # deleted since
                files.append(await self._bus.request(ReadFile(being=event.being, id=id)))
        return tuple(base64.b64encode(file.data).decode() for file in files)

    async def _speak(self, event: TurnFelt, request: ChatRequest) -> tuple[str, ParsedReply]:
        """The model's whole answer, and her reply in it."""
        # From a model that usually keeps to the form, unmarked text is most likely a thought.
        keeps_form = self._kept_form or any(line.monologue for line in event.context.history)
        begin, send = partial(self._begin, event), partial(self._bus.send_frames, event.being)
        draft = Draft(begin, send, trust_plain=not keeps_form)
        async with running(draft.follow()):
            if is_guarded(event):
                text, reply = await self._write_guarded(event, request)
            else:
                text, reply = await self._write(request, draft)
            if not event.turn.is_outreach:
                await draft.finish(reply.words)
        return text, reply

    async def _write_guarded(
        self, event: TurnFelt, request: ChatRequest
    ) -> tuple[str, ParsedReply]:
        """A reply that was checked whole. If none of it may be said, she writes another."""
        text, reply = await self._write(request, None)
        if event.turn.is_outreach:
            if presses(reply.words):
                raise ModelError("model_rejected", "Her outreach used guilt, so it was not sent.")
            return text, reply
        asked = is_asked_if_human(event.context)
        leaving = holds_on(reply.words) and await self._is_leaving(event)
        again = with_reminder(request, leaving=leaving, asked_if_human=asked)
        for rewrites in range(_REWRITES + 1):
            if rewrites:
                text, reply = await self._write(again, None)
            if words := guarded(reply.words, leaving=leaving, asked_if_human=asked):
                return text, reply._replace(words=words)
        raise ModelError("model_incomplete", "The model wrote no reply that she may send.")

    async def _is_leaving(self, event: TurnFelt) -> bool:
        if not farewell.may_be_leaving(event.context):
            return False
        if not self._model.small:
            try:
                async with asyncio.timeout(self._runtime.settings.perception_timeout):
                    answer = await complete(self._model, farewell.question(event.context))
                return farewell.answer_in(answer)
            except (ModelError, TimeoutError, ValueError) as error:
                log.warning("farewell judged without the model", exc_info=error)
        name = (await self._runtime.personas.get(event.being)).name
        return farewell.is_plain_farewell(event.context, name)

    async def _write(self, request: ChatRequest, draft: Draft | None) -> tuple[str, ParsedReply]:
        text, reply = await self._generate(request, draft)
        self._kept_form |= bool(reply.monologue)
        if not reply.words:
            raise ModelError("model_incomplete", "The model's answer had no words in it.")
        return text, reply

    async def _generate(self, request: ChatRequest, draft: Draft | None) -> tuple[str, ParsedReply]:
        text = ""
        try:
            async with aclosing(self._model.stream(request)) as pieces:
                async for piece in pieces:
                    text += piece
                    if len(text) > _LONGEST_ANSWER:
                        raise Truncated
                    if draft:
                        draft.grow(text)
        except Truncated:
            monologue, words = parse(text)
            return text, ParsedReply(monologue, whole_sentences(words))
        return text, parse(text)

    async def _begin(self, event: TurnFelt) -> None:
        await self._hold_floor(event, speaking=True)
        waited = self._runtime.clock() - event.context.unanswered[-1].at
        metrics.FIRST_WORDS.record(max(waited.total_seconds(), 0))

    async def _hold_floor(self, event: TurnFelt, *, speaking: bool) -> None:
        query = ClaimTurn(being=event.being, turn=event.turn, speaking=speaking)
        if not (await self._bus.request(query)).held:
            raise Overtaken


@asynccontextmanager
async def serve(
    runtime: Runtime, model: ChatModel, media_providers: MediaProviders
) -> AsyncIterator[None]:
    async def abilities(_: ReadAbilities) -> Abilities:
        voice, photos = (
            bool(media_providers.voice),
            bool(media_providers.image_model) and not model.small,
        )
        return Abilities(model=model.label, small=model.small, voice=voice, photos=photos)

    actor, at_once = Actor(runtime, model, media_providers), runtime.settings.model_concurrency
    router = Router("actor")
    give_up = partial(fail_turn, runtime.bus, runtime.clock)
    router.on_event(actor.on_felt, give_up=give_up, at_once=at_once)
    router.on_event(MediaGenerator(runtime, media_providers).on_requested, at_once=at_once)
    router.on_request(abilities)
    await runtime.bus.serve(router)
    yield
