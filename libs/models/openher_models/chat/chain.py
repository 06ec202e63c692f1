"""The models for one purpose, in order. When one fails, the next answers."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from time import monotonic
from typing import TypeVar

import structlog

from openher_contracts.insight import OUTAGES, ModelStatus
from openher_models.chat.precedence import Precedence
from openher_models.chat.rest import Rest
from openher_models.chat.types import ChatModel, ModelError, Purpose
from openher_runtime import metrics

FIRST_REST_SECONDS = 10.0
_LONGEST_REST_SECONDS = 120.0
_MOST_ASKED_SECONDS = 600.0  # of the wait that a provider asks for, or that its silence earns
_REST_FOR_A_WASTED_SECOND = 10

T = TypeVar("T")

log = structlog.get_logger()


class NoModel(Exception):
    """No model was to be asked."""


class ModelChain:
    """A model that is down is rested, and tried again later. It is false while it has no model."""

    def __init__(
        self,
        models: Sequence[ChatModel] = (),
        *,
        unless_small: Sequence[ChatModel] = (),
        precedence: Precedence | None = None,
        purpose: Purpose = "reply",
    ) -> None:
        """The models in `unless_small` follow the others, for as long as they are not small."""
        self._named = list(dict.fromkeys(models))
        self._others = [each for each in dict.fromkeys(unless_small) if each not in self._named]
        self._purpose = purpose
        self.precedence = precedence or Precedence()
        self._rests = {
            model: Rest(first=FIRST_REST_SECONDS, longest=_LONGEST_REST_SECONDS)
            for model in (*self._named, *self._others)
        }
        self._last_fault = ""

    def __bool__(self) -> bool:
        return bool(self.models)

    @property
    def models(self) -> list[ChatModel]:
        return [*self._named, *(each for each in self._others if not each.can.small)]

    @property
    def current(self) -> ChatModel:
        """The model that would answer now, or else the first."""
        return next(filter(self._is_ready, self.models), self.models[0])

    @property
    def status(self) -> ModelStatus:
        model = self.current
        if model.status.state == "ready" and not self._rests[model].is_over:
            return ModelStatus(state="resting", message=self._last_fault)
        return model.status

    async def ask(
        self,
        call: Callable[[ChatModel], Awaitable[T]],
        *,
        is_too_late: Callable[[], bool] = lambda: False,
        without: Callable[[ChatModel], bool] = lambda _: False,
        patience: float = 0,
    ) -> T:
        """What `call` makes of the first model that does not fail. Or the first error, if all do.

        A refusal is an answer, and no other model is asked. Nor is one once it `is_too_late`.
        `patience` is the seconds that may be spent on waiting out a rate limit.
        """
        while True:
            errors: list[ModelError] = []
            for model in self._in_order(without):
                try:
                    return await self._ask(model, call)
                except ModelError as error:
                    if error.code == "model_refused" or is_too_late():
                        raise
                    errors.append(error)
            if not errors:
                raise NoModel
            wait = _shortest_wait(errors)
            if wait is None or wait > patience:
                raise errors[0]
            patience -= wait
            await asyncio.sleep(wait)

    def _is_ready(self, model: ChatModel) -> bool:
        return model.status.state == "ready" and self._rests[model].is_over

    def _in_order(self, without: Callable[[ChatModel], bool]) -> Iterator[ChatModel]:
        """Those that rest come last: with no other left, one may have recovered early."""
        resting = []
        for model in self.models:
            if without(model):
                continue
            if self._rests[model].take_turn():
                yield model
            else:
                resting.append(model)
        yield from resting

    async def _ask(self, model: ChatModel, call: Callable[[ChatModel], Awaitable[T]]) -> T:
        rest = self._rests[model]
        started = monotonic()
        try:
            async with self._turn_at(model):
                result = await call(model)
        except ModelError as error:
            if error.code not in OUTAGES:
                rest.end()
            elif error.code != "model_loading":  # its status says when that is over
                self._rest(model, error, wasted=monotonic() - started)
            raise
        rest.end()
        return result

    def _rest(self, model: ChatModel, error: ModelError, *, wasted: float) -> None:
        """A model that took `wasted` seconds to fail rests longer, if another can stand in."""
        earned = _REST_FOR_A_WASTED_SECOND * wasted if len(self.models) > 1 else 0
        at_least = min(max(error.retry_after or 0, earned), _MOST_ASKED_SECONDS)
        self._rests[model].begin(at_least)
        if error.code == "model_busy":
            self.precedence.critic_rests[model].begin(at_least)
        self._last_fault = str(error)
        labels = {"model": model.name, "purpose": self._purpose}
        metrics.MODEL_RESTS.add(1, labels | {"cause": error.code})
        log.warning("a model is down", **labels, cause=str(error))

    def _turn_at(self, model: ChatModel) -> AbstractAsyncContextManager[None]:
        if not model.can.one_at_a_time:
            return nullcontext()
        return (
            self.precedence.background() if self._purpose == "notes" else self.precedence.urgent()
        )


def _shortest_wait(errors: Collection[ModelError]) -> float | None:
    """The seconds until a rate limit has passed, where a provider has said."""
    asked = [each.retry_after for each in errors if each.code == "model_busy" and each.retry_after]
    return max(min(asked), 1.0) if asked else None
