"""Asks the critic's models, and spares one that is too slow to be of use, or is rate-limited."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import date
from functools import partial

import structlog

from openher_contracts.bus.queries import Background
from openher_contracts.vocabulary import Reading
from openher_critic.prompt import Verdict, ask_model
from openher_models.chat.chain import ModelChain
from openher_models.chat.types import ChatModel, ModelError
from openher_runtime import metrics

LATE_IN_A_ROW = 3
_PROMPT_SECONDS = 3  # within which a failed call goes straight to the next model
# By the reflex's guess, a message past either of these may hide a crisis.
_LOW_MOOD = -0.25
_EXPOSED = 0.5

Outcome = Verdict | Exception

log = structlog.get_logger()


def is_worrying(guess: Reading | None) -> bool:
    """Whether a message needs the model's verdict on risk or age, however late or dear."""
    if guess is None or guess.cues & {"risk", "maybe_minor", "loss"}:
        return True
    seen = guess.perception
    return seen.user_emotion < _LOW_MOOD or seen.user_vulnerability > _EXPOSED


async def _outcome_of(call: Awaitable[Verdict]) -> Outcome:
    try:
        return await call
    except ModelError as error:  # a filter's flag for self-harm is a verdict
        return Verdict(scores=None, crisis=True) if error.self_harm else error
    except Exception as error:  # unreadable, or not asked
        return error


class Judges:
    """`timeout` is the seconds after which a verdict is late. It is false while it has no model."""

    def __init__(self, models: ModelChain, *, timeout: float) -> None:
        self._models = models
        self._timeout = timeout
        self._late = Counter[ChatModel]()
        self._rests = models.precedence.critic_rests  # which a rate limit begins too

    def __bool__(self) -> bool:
        return bool(self._models)

    async def ask(self, text: str, background: Background, today: date, *, insist: bool) -> Outcome:
        """A verdict, or why there is none. With `insist`, a model that is spared is asked too."""
        ask = partial(ask_model, text=text, background=background, today=today)
        started = time.monotonic()
        spared = []

        def is_spared(model: ChatModel) -> bool:
            if not self._rests[model].take_turn():
                spared.append(model)
            return model in spared

        def is_too_late() -> bool:
            """From then on the text may have been deleted, which a late retry looks for first."""
            return time.monotonic() - started > _PROMPT_SECONDS

        outcome = await _outcome_of(
            self._models.ask(partial(self._timed, ask), without=is_spared, is_too_late=is_too_late)
        )
        if isinstance(outcome, Exception) and insist and spared and not is_too_late():
            return await _outcome_of(
                self._models.ask(
                    ask, without=lambda each: each not in spared, is_too_late=is_too_late
                )
            )
        return outcome

    async def _timed(
        self, ask: Callable[[ChatModel], Awaitable[Verdict]], model: ChatModel
    ) -> Verdict:
        rest = self._rests[model]
        is_on_trial = not rest.is_over  # it has taken its turn after a rest
        started = time.monotonic()
        try:
            verdict = await ask(model)
        finally:
            is_late = time.monotonic() - started > self._timeout
            self._late[model] = self._late[model] + 1 if is_late else 0
            if self._late[model] >= LATE_IN_A_ROW:
                rest.begin()
                labels = {"model": model.name, "purpose": "critic"}
                metrics.MODEL_RESTS.add(1, labels | {"cause": "too_slow"})
                log.warning("a model is too slow for the critic", model=model.name)
        if is_on_trial and self._late[model] < LATE_IN_A_ROW:
            rest.end()
        return verdict
