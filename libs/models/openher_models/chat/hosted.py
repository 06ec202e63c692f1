"""A chat model behind HTTP."""

import asyncio
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

import httpx

from openher_contracts.insight import ModelStatus
from openher_models.chat import faults, streams, usage
from openher_models.chat.answers import checked
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.negotiation import THINKING_ROOM, Terms
from openher_models.chat.providers import Provider
from openher_models.chat.survey import survey
from openher_models.chat.thinking import ThinkingFilter
from openher_models.chat.timeouts import longest_call
from openher_models.chat.types import ChatRequest, Chunk, ModelError, Truncated, Usage
from openher_models.chat.wires import Ending, Json
from openher_models.http import is_on_this_machine
from openher_runtime import metrics
from openher_runtime.retries import retry_context

_MAX_RETRY_AFTER_SECONDS = 2.0  # a longer wait is for the chain, which may have another model
_TOO_MANY = re.compile(r"max.tokens.{0,60}(large|exceed|less|most|range|limit)", re.IGNORECASE)
_DRAIN_SECONDS = 0.2
# With more streams open than this, each pauses between reads, since a batch of tokens costs
# about as much as one token.
_UNPACED_STREAMS = 8
_MAX_PAUSE_SECONDS = 0.1
_SURVEY_SECONDS = 60  # for which a server's word holds, if its owner can swap its model


@dataclass(slots=True)
class _Answer:
    """What has come of one HTTP request so far."""

    text: ThinkingFilter
    tokens: Json = field(default_factory=Json)
    is_accepted: bool = False
    ending: Ending | ModelError | None = None


class HostedModel:
    """A call has three layers: retries, then the choice of parameters, then one HTTP request."""

    status = ModelStatus()

    def __init__(
        self,
        provider: Provider,
        name: str,
        client: httpx.AsyncClient,
        timeout: float | None,
        assumed: Capabilities,
    ) -> None:
        """`assumed` is what it can do until its server has said."""
        self.name = name
        self.label = f"{name} from {provider.title}"
        self.can = assumed
        self._provider = provider
        self._client = client
        path, _, query = provider.wire.path.format(model=name).partition("?")
        self._url = client.build_request("POST", path, params=httpx.QueryParams(query)).url
        self._open_streams = 0
        self._timeout = timeout or provider.timeout
        self._deadline = longest_call()
        self._terms = Terms(THINKING_ROOM if provider.takes_high_limits else 0)
        self._next_survey = 0.0

    async def ask_server(self) -> None:
        """Learn what the model can do, unless that is known. If its server is away, try later."""
        if time.monotonic() < self._next_survey:
            return
        self._next_survey = time.monotonic() + _SURVEY_SECONDS
        if can := await survey(self._client, self.name, self._provider.questions, self.can):
            self.can = can
            self._terms.room = max(self._terms.room, THINKING_ROOM if can.thinks else 0)
            if not (can.one_at_a_time or is_on_this_machine(str(self._url))):
                self._next_survey = math.inf
        elif is_on_this_machine(str(self._url)):  # where asking in vain costs nothing
            self._next_survey = 0.0

    def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        labels = {"model": self.name, "purpose": request.purpose}
        return checked(self._with_retries(request, labels), labels, self._timeout, self._deadline)

    async def close(self) -> None:
        await self._client.aclose()

    async def _with_retries(
        self, request: ChatRequest, labels: dict[str, str]
    ) -> AsyncGenerator[str | Usage, None]:
        """Retry passing errors, but only until the first text, which cannot be taken back."""
        await self.ask_server()
        has_text = False
        retries = retry_context(
            lambda error: not has_text and _backoff(error, request), attempts=3, wait_initial=0.25
        )
        async for attempt in retries:
            if attempt.num > 1:
                metrics.MODEL_CALLS.add(1, labels | {"outcome": "retried"})
            with attempt:
                async with aclosing(self._on_agreed_terms(request, labels)) as pieces:
                    async for piece in pieces:
                        if isinstance(piece, str) and piece.strip():
                            has_text = True
                        yield piece

    async def _on_agreed_terms(
        self, request: ChatRequest, labels: dict[str, str]
    ) -> AsyncGenerator[str | Usage, None]:
        """Send the request, and again on other terms if it is rejected or only gets thinking."""
        terms = self._terms.copy()
        rejection = None
        is_room_short = False
        while True:
            roomy = replace(request, max_tokens=request.max_tokens + terms.room)
            parameters = self._provider.rules(self.name, roomy, self.can)
            body = self._provider.wire.body(self.name, request, terms.chosen(parameters))
            answer = _Answer(ThinkingFilter(is_json=request.schema is not None))
            ran_out = False
            try:
                async with aclosing(self._post(body, answer)) as pieces:
                    async for piece in pieces:
                        yield piece
            except ModelError as error:
                if error.code not in ("model_rejected", "model_overflow") or answer.text.has_words:
                    raise
                answer.is_accepted = False
                if self._may_be_the_room(error) and terms.give_up_room():
                    is_room_short = True
                    continue
                if error.code == "model_overflow":
                    raise
                rejection = rejection or error
                if terms.concede(parameters, error.detail):
                    continue
                raise rejection from None
            finally:
                used = usage.counted(answer.tokens, labels)
                if answer.text.has_thought:
                    self.can = replace(self.can, thinks=True)
                    ran_out = answer.ending == "truncated"
                    may_help = terms.allow_for_thinking(parameters, ran_out=ran_out)
                elif answer.ending == "done":
                    terms.trust_switch()
                if answer.is_accepted:
                    self._terms.adopt(terms)
            yield used
            if ran_out and not answer.text.has_words:
                if may_help and not is_room_short:
                    continue
                raise faults.only_thought(self.name)
            if answer.ending == "truncated":
                raise Truncated
            if answer.ending != "done":
                raise faults.fault("model_incomplete", self._provider, self.name)
            return

    def _may_be_the_room(self, error: ModelError) -> bool:
        """Whether a small server may have refused the tokens that were added for thinking."""
        is_about_length = error.code == "model_overflow" or bool(_TOO_MANY.search(error.detail))
        return is_about_length and not self._provider.takes_high_limits

    async def _post(self, body: Json, answer: _Answer) -> AsyncGenerator[str, None]:
        """Stream one request's text. An empty piece is a sign of life, as while a model thinks."""
        self._open_streams += 1
        try:
            async with self._client.stream("POST", self._url, json=body) as response:
                if not response.is_success:
                    raise await faults.in_response(self._provider, self.name, response)
                if "text/html" in response.headers.get("content-type", ""):
                    raise faults.fault(
                        "model_unavailable", self._provider, self.name, faults.WEB_PAGE
                    )
                batches = streams.batches(response)
                async for events in batches:
                    if pieces := self._read(events, answer):
                        answer.is_accepted = True
                        yield answer.text.feed("".join(pieces))
                    if answer.ending:
                        break
                    if self._open_streams > _UNPACED_STREAMS:
                        await asyncio.sleep(min(self._open_streams / 1000, _MAX_PAUSE_SECONDS))
                if isinstance(answer.ending, ModelError):
                    raise answer.ending
                yield answer.text.finish()
                await _drain(batches, answer.tokens)
        except ModelError:
            raise
        except Exception as error:  # no connection, no HTTP, or nothing like the wire format
            detail = repr(error)
            raise faults.fault("model_unavailable", self._provider, self.name, detail) from None
        finally:
            self._open_streams -= 1

    def _read(self, events: list[Json], answer: _Answer) -> list[str]:
        """The text in these events. All else that they tell goes into `answer`."""
        pieces: list[str] = []
        for event in events:
            answer.tokens |= usage.usage_in(event)
            if answer.ending:
                continue
            if error := faults.from_event(self._provider, self.name, event):
                answer.ending = error
                continue
            piece = self._provider.wire.read(event)
            answer.text.has_thought |= piece.is_thinking
            answer.ending = piece.ending
            if piece.ending == "refused":
                answer.ending = faults.refusal(self._provider, self.name, event)
            elif event.get("type") != "ping":
                pieces.append(piece.text)
        return pieces


def _backoff(error: BaseException, request: ChatRequest) -> bool | float:
    """Whether to retry, or the seconds after which to, as stamina takes them.

    Under a rate limit only her reply is retried, so that the others leave it the allowance. A wait
    that the provider has named is left to the chain.
    """
    if not isinstance(error, ModelError) or error.code not in ("model_busy", "model_unavailable"):
        return False
    if error.code == "model_busy" and (request.purpose != "reply" or error.retry_after):
        return False
    if error.retry_after is None:
        return True
    if error.retry_after > _MAX_RETRY_AFTER_SECONDS:
        return False
    return max(error.retry_after, 0.01)


async def _drain(batches: AsyncIterator[list[Json]], tokens: Json) -> None:
    """Read what follows the answer: usage may come last, and the connection is then reusable."""
    with suppress(Exception):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for events in batches:
                for event in events:
                    tokens |= usage.usage_in(event)
