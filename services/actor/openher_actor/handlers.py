"""turn.felt → her words as they come → turn.replied, and media.requested → her voice or photo."""

import asyncio
import base64
import time
from contextlib import suppress
from functools import partial
from itertools import chain, repeat

import structlog

from openher_actor.media.generator import MediaGenerator
from openher_actor.reply.modality import allowed_modalities
from openher_actor.reply.stream import Screen
from openher_actor.reply.writer import ReplyWriter
from openher_actor.superseding import RunningTurns, Superseded
from openher_contracts.bus.commands import AttachFile, ClaimTurn, Safeguard, TurnClaim
from openher_contracts.bus.events import (
    MediaRequested,
    NoticeRaised,
    TurnFelt,
    TurnPassed,
    TurnReplied,
)
from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.bus.queries import ReadAbilities, ReadFile
from openher_contracts.insight import Abilities
from openher_contracts.messages import Modality, clip
from openher_contracts.notices import Notice
from openher_models.chat.chain import ModelChain
from openher_models.chat.types import ModelError
from openher_runtime import metrics
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined
from openher_runtime.personas import PersonaCatalog
from openher_runtime.store import Store, lease
from openher_runtime.turns import fail_turn

_LEASE_SECONDS = 5
_MAX_MONOLOGUE_BYTES = 1000
_MEDIA_SECONDS = 120
_VERDICT_SECONDS = 0.45  # her wait for a late critic: with the claim, half a second
_PAUSES = (0.01, 0.02, 0.04)  # between looks at whether the verdict has come; the last repeats
_BURST_SECONDS = 0.25

log = structlog.get_logger()


class TurnHandlers:
    def __init__(
        self,
        *,
        bus: Bus,
        clock: Clock,
        store: Store,
        personas: PersonaCatalog,
        models: ModelChain,
        modalities: set[Modality],
        writer: ReplyWriter,
        running_turns: RunningTurns,
    ) -> None:
        self._bus = bus
        self._clock = clock
        self._store = store
        self._personas = personas
        self._models = models
        self._modalities = modalities
        self._writer = writer
        self._running_turns = running_turns

    async def on_felt(self, event: TurnFelt) -> None:
        """Publish her reply or why there is none, unless a newer turn has taken this one's place.

        The lease keeps a second delivery of the event from speaking too.
        """
        with suppress(Superseded):
            claim = await self._claim(event, speaking=False)
            if claim.awaits_verdict and len(event.turn.reply_to) > 1:
                await asyncio.sleep(_BURST_SECONDS)  # or each message of a burst would cost a call
                await self._claim(event, speaking=False)
            name = f"speaking:{event.being.key}:{event.turn.id}"
            async with lease(self._store, name, _LEASE_SECONDS):
                try:
                    await self._reply(event)
                except ModelError as error:
                    say = log.info if error.code == "model_loading" else log.warning
                    say("no reply", code=error.code, cause=str(error), category=error.category)
                    await self._fail(event, error)

    async def read_abilities(self, query: ReadAbilities) -> Abilities:
        model = self._models.current
        return Abilities(
            model=model.label,
            status=self._models.status,
            small=model.can.small,
            voice="voice" in self._modalities,
            photos="photo" in self._modalities and not model.can.small,
        )

    async def _reply(self, event: TurnFelt) -> None:
        async with self._running_turns.newest_only(event.being, event.turn):
            persona = await self._personas.get(event.being)
            reply = await self._writer.write(
                persona,
                event,
                modalities=allowed_modalities(event.context, self._modalities),
                photos=await self._photos(event),
                check_wanted=partial(self._claim, event, speaking=False),
                screen=Screen(
                    before_first_words=partial(self._start_speaking, event),
                    send=partial(self._bus.send_frames, event.being),
                ),
            )
        if reply.deeds.is_silent:
            passed = TurnPassed(
                being=event.being, at=self._clock(), turn=event.turn, declined=reply.deeds.raised
            )
            await self._bus.publish(passed, once=event.turn.id)
            return
        replied = TurnReplied(
            being=event.being,
            at=self._clock(),
            turn=event.turn,
            text=reply.words,
            monologue=clip(reply.monologue, _MAX_MONOLOGUE_BYTES),
            modality=reply.modality,
            photo_of=reply.photo_of,
            state=event.state,
            shifted=event.shifted,
            raised=reply.deeds.raised,
            reminders=reply.deeds.reminders,
            cancelled=reply.deeds.cancelled,
        )
        await self._bus.publish(replied, once=event.turn.id)
        sent = PromptMessage(
            role="being", text=reply.words, at=replied.at, monologue=reply.monologue
        )
        await self._writer.warm_cache(persona, event, sent)

    async def _photos(self, event: TurnFelt) -> tuple[str, ...]:
        """The photos that she is answering, in base64, if a model can see them."""
        if not any(model.can.sees for model in self._models.models):
            return ()
        photos = []
        for id in event.context.photos:
            with suppress(Declined):  # deleted since
                file = await self._bus.request(ReadFile(being=event.being, id=id))
                photos.append(base64.b64encode(file.data).decode())
        return tuple(photos)

    async def _start_speaking(self, event: TurnFelt) -> None:
        await self._claim_after_verdict(event, speaking=True)
        waited = self._clock() - event.context.unanswered[-1].at
        metrics.FIRST_WORDS.record(max(waited.total_seconds(), 0))

    async def _claim_after_verdict(self, event: TurnFelt, *, speaking: bool) -> None:
        """Claim the turn once the critic has let it stand, or is too late to be waited for."""
        deadline = time.monotonic() + _VERDICT_SECONDS
        for pause in chain(_PAUSES, repeat(_PAUSES[-1])):
            left = deadline - time.monotonic()
            claim = await self._claim(event, speaking=speaking, patient=left > 0)
            if left <= 0 or not claim.awaits_verdict:
                return
            await asyncio.sleep(min(pause, left))

    async def _claim(self, event: TurnFelt, *, speaking: bool, patient: bool = False) -> TurnClaim:
        """Raise `Superseded` unless memory says that this is still the turn to answer."""
        command = ClaimTurn(being=event.being, turn=event.turn, speaking=speaking, patient=patient)
        claim = await self._bus.request(command)
        if not claim.held:
            raise Superseded
        return claim

    async def _fail(self, event: TurnFelt, error: ModelError) -> None:
        """End the turn. A message that the provider refused as self-harm gets a helpline."""
        await self._claim_after_verdict(event, speaking=False)  # which may bring notices
        message = str(error)
        if error.self_harm and event.turn.cause == "message" and not event.context.in_crisis:
            helpline = await self._raise_helpline(event)
            message = f"{helpline.text} {message}"  # a client may stop listening at the error
        await fail_turn(self._bus, self._clock, event, error.code, message)

    async def _raise_helpline(self, event: TurnFelt) -> Notice:
        id = event.turn.reply_to[-1]
        command = Safeguard(being=event.being, id=id, cues={"risk"})
        [helpline] = (await self._bus.request(command)).notices
        await self._claim(event, speaking=False)  # no notice if they have since started over
        raised = NoticeRaised(being=event.being, at=self._clock(), id=id, notices=[helpline])
        await self._bus.publish(raised)
        return helpline


class MediaHandlers:
    def __init__(self, bus: Bus, generator: MediaGenerator) -> None:
        self._bus = bus
        self._generator = generator

    async def on_requested(self, event: MediaRequested) -> None:
        """Attach a voice message or a photo to her stored reply, or say that there will be none.

        There is one try: by a later one the moment would have passed, and the text stands anyway.
        """
        file = None
        try:
            async with asyncio.timeout(_MEDIA_SECONDS):
                file = await self._generator.generate(event)
        except Exception as error:
            log.warning("media failed", modality=event.modality, exc_info=error)
        await self._bus.request(AttachFile(being=event.being, id=event.turn.id, file=file))
