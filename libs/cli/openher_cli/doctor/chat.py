"""Sends each chat model the prompts that it will really get, about a made-up talk."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from openher_actor.reply.model_writer import ModelWriter
from openher_actor.reply.stream import Screen
from openher_cli.doctor.report import Concern
from openher_contracts.base import Being
from openher_contracts.bus.events import Turn, TurnFelt
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage, SessionContext
from openher_contracts.bus.queries import Background
from openher_contracts.frames import Delta
from openher_contracts.persona import Persona
from openher_contracts.vocabulary import Relationship
from openher_critic.prompt import ask_model
from openher_genome.birth import born
from openher_genome.genome import Genome
from openher_host.progress import showing_progress
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts import note_prompt, note_taker
from openher_models.chat.chain import ModelChain
from openher_models.chat.readiness import until_ready
from openher_models.chat.types import ChatModel, ChatRequest, Chunk, ModelError, Usage
from openher_models.reflex import Reflex
from openher_personas.catalog import load_personas
from openher_runtime.clock import system_clock
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings

_NEWS = "Hi! I start a new job at the library on Monday, and I'm allergic to their cat."
_QUESTION = "What would you do on your last free weekend?"


class _Metered:
    """A model that keeps the tokens of its calls."""

    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self.name = model.name
        self.label = model.label
        self.can = model.can
        self.status = model.status
        self._used: list[Usage] = []

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        async with aclosing(self._model.stream(request)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Usage):
                    self._used.append(chunk)
                yield chunk

    async def close(self) -> None:
        pass

    def take_tokens(self) -> str:
        """The tokens since the last time, in words."""
        used, self._used = self._used, []
        if not (read := sum(each.input for each in used)):
            return "tokens not reported"
        cached = sum(each.cached for each in used)
        written = sum(each.output for each in used)
        return f"{read:,} tokens in, {cached:,} of them cached, {written:,} out"


async def reply(model: ChatModel, settings: Settings) -> str:
    """Two turns: only the second can show whether the prompt is cached."""
    metered = _Metered(await _set_up(model))
    writer = ModelWriter(
        metered, Reflex(None), length=settings.reply_length, temperature=settings.temperature
    )
    persona = load_personas(settings)["luna"]
    history: list[PromptMessage] = []
    lines = []
    for name, text in (("first turn", _NEWS), ("second turn", _QUESTION)):
        message = PromptMessage(role="user", text=text, at=system_clock())
        seconds, hers = await _answer(writer, persona, _turn(persona, history, message))
        history += [message, hers]
        lines.append(f"{name}: first words in {seconds:.1f} s; {metered.take_tokens()}")
    lines.insert(0, f"{model.label}: {model.can.summary()}")
    if not writer.has_monologue:
        lines.append("Its provider refuses her monologue, so she goes without one.")
        raise Concern("\n".join(lines))
    return "\n".join(lines)


async def critic(models: ModelChain, settings: Settings) -> str:
    if not models:
        return "not asked: the reflex perceives. OPENHER_CRITIC_MODEL names a model for it"
    model = _Metered(await _set_up(models.models[0]))
    started = time.monotonic()
    try:
        verdict = await ask_model(model, _NEWS, Background(), system_clock().date())
    except ValueError:
        verdict = None
    if not (verdict and verdict.scores):
        raise SetupError(_unusable(model, "OPENHER_CRITIC_MODEL"))
    seconds = time.monotonic() - started
    found = f"{model.label}, in {seconds:.1f} s; {model.take_tokens()}"
    if seconds > settings.perception_timeout:
        raise Concern(
            f"{found}\nThat is too slow to be waited for, so it will be asked only about worrying "
            "messages. OPENHER_CRITIC_MODEL names a quicker one."
        )
    if model.can.is_weak:
        raise Concern(f"{found}\nSo small a model misses crises, and sees some that are not there.")
    return found


async def notes(models: ModelChain) -> str:
    if not models:
        return "not asked: she keeps their own words. OPENHER_NOTES_MODEL names a model for it"
    model = _Metered(await _set_up(models.models[0]))
    messages = [StoredMessage(seq=1, id="1", role="user", text=_NEWS, at=system_clock())]
    started = time.monotonic()
    try:
        request = note_prompt.request("Luna", messages, [], "")
        extracted = await note_taker.extraction_by(model, request, messages)
    except ValueError:
        raise SetupError(_unusable(model, "OPENHER_NOTES_MODEL")) from None
    found = f"{model.label}, in {time.monotonic() - started:.1f} s; {model.take_tokens()}"
    if not extracted.findings:
        raise Concern(
            f"{found}\nIt noted nothing of a new job and an allergy. OPENHER_NOTES_MODEL names a "
            "better one."
        )
    return found


async def _set_up(model: ChatModel) -> ChatModel:
    with showing_progress() as show:
        await until_ready(model, show)
    return model


def _unusable(model: ChatModel, setting: str) -> str:
    return (
        f"{model.label} did not answer in the form that was asked for. Name another in {setting}."
    )


async def _answer(
    writer: ModelWriter, persona: Persona, turn: TurnFelt
) -> tuple[float, PromptMessage]:
    """The seconds to her first words, and her reply."""
    started = time.monotonic()
    seconds = 0.0

    async def note_the_time() -> None:
        nonlocal seconds
        seconds = time.monotonic() - started

    async def drop(_: Delta) -> None:
        pass

    screen = Screen(note_the_time, drop)
    written = await writer.write(persona, turn, modalities=[], photos=(), screen=screen)
    if not screen.has_words:
        raise ModelError("model_incomplete", "The model's answer had no words in it.")
    hers = PromptMessage(role="being", text=written.words, monologue=written.monologue, at=turn.at)
    return seconds, hers


def _turn(persona: Persona, history: Sequence[PromptMessage], message: PromptMessage) -> TurnFelt:
    now = message.at
    genome = Genome.newborn(born(persona.birth_seed, persona.genome_seed), now, 0)
    return TurnFelt(
        being=Being(user="doctor", persona=persona.id),
        at=now,
        turn=Turn(number=1, attempt=1, opened_at=now, reply_to=("1",), cause="message"),
        state=genome.state(Relationship()),
        context=PromptContext(
            history=history,
            unanswered=[message],
            session=SessionContext(has_history=bool(history)),
        ),
    )
