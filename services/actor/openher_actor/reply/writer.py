"""Has the first model that can write her reply, each from the prompt that suits it."""

from collections.abc import Awaitable, Callable
from functools import partial

from openher_actor.reply.model_writer import ModelWriter, WrittenReply
from openher_actor.reply.stream import Screen
from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.messages import Modality
from openher_contracts.persona import Persona
from openher_models.chat.chain import ModelChain
from openher_models.reflex import Reflex
from openher_runtime.settings import ReplyLength

_RATE_LIMIT_SECONDS = 60  # for which she waits, with no other model to turn to


class ReplyWriter:
    def __init__(
        self, models: ModelChain, reflex: Reflex, *, length: ReplyLength, temperature: float | None
    ) -> None:
        self._models = models
        writer = partial(ModelWriter, reflex=reflex, length=length, temperature=temperature)
        self._writers = {model: writer(model) for model in models.models}

    async def write(
        self,
        persona: Persona,
        event: TurnFelt,
        *,
        modalities: list[Modality],
        photos: tuple[str, ...],
        screen: Screen,
        check_wanted: Callable[[], Awaitable[object]],
    ) -> WrittenReply:
        """Write her reply or raise `ModelError`. Once she has spoken, no other model takes over.

        `check_wanted` may raise to stop a further call, as when the message has been deleted.
        """
        return await self._models.ask(
            lambda model: self._writers[model].write(
                persona, event, modalities=modalities, photos=photos, screen=screen
            ),
            is_too_late=lambda: screen.has_words,
            before_another=check_wanted,
            patience=_RATE_LIMIT_SECONDS,
        )

    async def warm_cache(self, persona: Persona, event: TurnFelt, reply: PromptMessage) -> None:
        await self._writers[self._models.current].warm_cache(persona, event, reply)
