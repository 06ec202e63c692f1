"""The models for one purpose, in order. When one fails, the next answers."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import count
from time import monotonic
from typing import TypeVar

import structlog

from openher_contracts.insight import OUTAGES, ModelStatus
from openher_models.chat.capabilities import Purpose
from openher_models.chat.precedence import Precedence
from openher_models.chat.rest import Rest
from openher_models.chat.types import ChatModel, ModelError
from openher_runtime import metrics

FIRST_REST_SECONDS = 10.0
_LONGEST_REST_SECONDS = 120.0
_MOST_ASKED_SECONDS = 600.0  # of the wait that a provider asks for, or that its silence earns
_REST_FOR_A_WASTED_SECOND = 10
_DOUBT_SECONDS = 600  # after a rest, for which a model that nobody has tried still counts as down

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
        hers: Sequence[ChatModel] = (),
        precedence: Precedence | None = None,
        purpose: Purpose = "reply",
    ) -> None:
        """`hers` follow the models that are named for the purpose, if they are up to it.

        If her first is not, no fallback is used either: it would get all the talk with no outage.
        """
        self._named = list(dict.fromkeys(models))
        self._hers = hers
        self._purpose = purpose
        self.precedence = precedence or Precedence()
        self._rests = {
            model: Rest(first=FIRST_REST_SECONDS, longest=_LONGEST_REST_SECONDS)
            for model in (*self._named, *hers)
        }
        self._faults: dict[ChatModel, str] = {}

    def __bool__(self) -> bool:
        return bool(self.models)

    @property
    def models(self) -> list[ChatModel]:
        able = [each for each in self._hers if each.can.is_up_to(self._purpose)]
        following = able if able and able[0] is self._hers[0] else []
        return list(dict.fromkeys([*self._named, *following]))

    @property
    def current(self) -> ChatModel:
        """The model that would answer now, or else the first."""
        return next(filter(self._is_ready, self.models), self.models[0])

    @property
    def status(self) -> ModelStatus:
        """It is `resting` from when all have failed until one answers, not just during a rest."""
        set_up = [model for model in self.models if model.status.state == "ready"]
        if not all(self._rests[model].is_recent(_DOUBT_SECONDS) for model in set_up):
            return ModelStatus()
        if self.current not in set_up:
            return self.current.status
        wait = min(self._rests[model].seconds_left for model in set_up)
        return ModelStatus(
            state="resting", message=self._faults[set_up[0]], retry_after=math.ceil(wait)
        )

    async def ask(
        self,
        call: Callable[[ChatModel], Awaitable[T]],
        *,
        is_too_late: Callable[[], bool] = lambda: False,
        before_another: Callable[[], Awaitable[object]] | None = None,
        without: Callable[[ChatModel], bool] = lambda _: False,
        patience: float = 0,
    ) -> T:
        """What `call` makes of the first model that neither fails nor gives it a `ValueError`.

        No other model is asked after a refusal, or once it `is_too_late`. `before_another` may
        raise to stop a further call, whose text may have been deleted meanwhile. `patience` is the
        seconds that may be spent on waiting out a rate limit.
        """
        deadline = monotonic() + patience
        errors: dict[ChatModel, Exception] = {}
        for least_wait in (2**doublings for doublings in count()):
            is_repeat = bool(errors)
            errors = {}
            for model in self._in_order(without):
                if before_another and (errors or is_repeat):
                    await before_another()
                try:
                    return await self._ask(model, call)
                except (ModelError, ValueError) as error:
                    if self._is_final(error) or is_too_late():
                        raise
                    errors[model] = error
            asked = _shortest_wait(errors.values())
            if asked is None or monotonic() + max(asked, least_wait) > deadline:
                break
            await asyncio.sleep(max(asked, least_wait))
        # An outage goes first: another model's complaint must not get the text set aside.
        told = [errors[model] for model in self._rests if model in errors]
        raise next(filter(_is_outage, told), told[0] if told else NoModel())

    def _is_final(self, error: Exception) -> bool:
        """Whether it is a refusal. The critic goes on, unless that has told it of a crisis."""
        if not isinstance(error, ModelError) or error.code != "model_refused":
            return False
        return self._purpose != "critic" or error.self_harm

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
        except (ModelError, ValueError) as error:
            if not isinstance(error, ModelError):
                log.warning("an answer was unusable", model=model.name, purpose=self._purpose)
                rest.end()
            elif error.code not in OUTAGES:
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
        self._faults[model] = str(error)
        labels = {"model": model.name, "purpose": self._purpose}
        metrics.MODEL_RESTS.add(1, labels | {"cause": error.code})
        log.warning("a model is down", **labels, cause=str(error), status=error.http_status)

    def _turn_at(self, model: ChatModel) -> AbstractAsyncContextManager[None]:
        if not model.can.one_at_a_time:
            return nullcontext()
        return (
            self.precedence.background() if self._purpose == "notes" else self.precedence.urgent()
        )


def _is_outage(error: Exception) -> bool:
    return isinstance(error, ModelError) and error.code in OUTAGES


def _shortest_wait(errors: Collection[Exception]) -> float | None:
    """The seconds until a rate limit has passed, where a provider has said."""
    limits = [each for each in errors if isinstance(each, ModelError) and each.code == "model_busy"]
    return min((each.retry_after for each in limits if each.retry_after), default=None)
