"""A chat model behind HTTP."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import reduce

import httpx

from openher_contracts.insight import ModelStatus
from openher_models.chat import faults, streams, usage
from openher_models.chat.answers import visible
from openher_models.chat.parameters import Option
from openher_models.chat.providers import Provider
from openher_models.chat.timeouts import longest_call
from openher_models.chat.types import ChatRequest, Chunk, ModelError, Truncated
from openher_models.chat.wires import Ending, Json
from openher_models.http import http_client as http_client
from openher_runtime import metrics
from openher_runtime.retries import retry_context

_MAX_RETRY_AFTER_SECONDS = 10.0
_MAX_ERROR_BYTES = 4000
_DRAIN_SECONDS = 0.2
# With more streams open than this, each pauses between reads, since a batch of tokens costs
# about as much as one token.
_UNPACED_STREAMS = 8
_MAX_PAUSE_SECONDS = 0.1


class HostedModel:
    """A call has three layers: retries, then the choice of parameters, then one HTTP request."""

    small = False
    status = ModelStatus()

    def __init__(
        self, provider: Provider, model: str, client: httpx.AsyncClient, timeout: float | None
    ) -> None:
        self.label = f"{model} from {provider.title}"
        self.sees = not re.search(r"step-3\.5|minimax-m2", model, re.IGNORECASE)
        self._provider = provider
        self._model = model
        self._client = client
        self._url = client.build_request("POST", provider.wire.path.format(model=model)).url
        self._open_streams = 0
        self._timeout = timeout or provider.timeout
        self._deadline = longest_call()
        self._rejected: Counter[str] = Counter()  # by option: how many of its ways have failed

    def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        return visible(self._with_retries(request), self._timeout, self._deadline)

    async def close(self) -> None:
        await self._client.aclose()

    async def _with_retries(self, request: ChatRequest) -> AsyncGenerator[str, None]:
        """Retry passing errors, but only until the first text, which cannot be taken back."""
        has_text = False
        retries = retry_context(
            lambda error: not has_text and _backoff(error), attempts=3, wait_initial=0.25
        )
        async for attempt in retries:
            if attempt.num > 1:
                metrics.MODEL_CALLS.add(1, {"outcome": "retried"})
            with attempt:
                async with aclosing(self._with_accepted_parameters(request)) as pieces:
                    async for piece in pieces:
                        if piece:
                            has_text = True
                        yield piece

    async def _with_accepted_parameters(self, request: ChatRequest) -> AsyncGenerator[str, None]:
        """Send the request, and again with an option's next way if the server rejects that option.

        A rejection is remembered only once a request without that way has worked.
        """
        fixed, options = self._provider.rules(self._model, request)
        rejected = self._rejected.copy()
        first_error = None
        while True:
            ways = [option.ways[rejected[option.about]] for option in options]
            body = reduce(_merged, [fixed, *ways], self._provider.wire.body(self._model, request))
            try:
                async with aclosing(self._post(body)) as pieces:
                    async for piece in pieces:
                        if first_error:
                            self._rejected |= rejected
                        yield piece
                return
            except ModelError as error:
                if error.code != "model_rejected":
                    raise
                first_error = first_error or error
                blamed = _blamed_option(options, rejected, error)
                if not blamed:
                    raise first_error from None
                rejected[blamed.about] += 1

    async def _post(self, body: Json) -> AsyncGenerator[str, None]:
        """Stream one request's text. An empty piece is a sign of life, as while a model thinks."""
        ending = None
        tokens = Json()
        self._open_streams += 1
        try:
            async with self._client.stream("POST", self._url, json=body) as response:
                if not response.is_success:
                    raise await self._error_in(response)
                batches = streams.batches(response)
                async for events in batches:
                    pieces, ending = self._read(events, tokens)
                    if pieces:
                        yield "".join(pieces)
                    if ending:
                        break
                    if self._open_streams > _UNPACED_STREAMS:
                        await asyncio.sleep(min(self._open_streams / 1000, _MAX_PAUSE_SECONDS))
                if isinstance(ending, ModelError):
                    raise ending
                await _drain(batches, tokens)
        except ModelError:
            raise
        except Exception as error:  # no connection, no HTTP, or nothing like the wire format
            detail = repr(error)
            raise faults.fault("model_unavailable", self._provider, self._model, detail) from None
        finally:
            self._open_streams -= 1
            usage.count(tokens)
        if ending == "truncated":
            raise Truncated
        if ending != "done":
            raise faults.fault("model_incomplete", self._provider, self._model)

    def _read(
        self, events: list[Json], tokens: Json
    ) -> tuple[list[str], Ending | ModelError | None]:
        """The text in these events, and how the answer ended if it did. Updates `tokens`."""
        pieces: list[str] = []
        ending = None
        for event in events:
            tokens |= usage.usage_in(event)
            if ending:
                continue
            if error := faults.from_event(self._provider, self._model, event):
                return pieces, error
            text, ending = self._provider.wire.read(event)
            if ending == "refused":
                detail = json.dumps(event, ensure_ascii=False)
                return pieces, faults.fault("model_refused", self._provider, self._model, detail)
            if event.get("type") != "ping":
                pieces.append(text)
        return pieces, ending

    async def _error_in(self, response: httpx.Response) -> ModelError:
        body = b""
        async for received in response.aiter_bytes():
            body += received
            if len(body) > _MAX_ERROR_BYTES:
                break
        return faults.from_response(
            self._provider,
            self._model,
            response.status_code,
            body[:_MAX_ERROR_BYTES].decode(errors="replace"),
            response.headers.get("retry-after", ""),
        )


def _backoff(error: BaseException) -> bool | float:
    """Whether to retry, or the seconds after which to, as stamina takes them."""
    if not isinstance(error, ModelError) or error.code not in ("model_busy", "model_unavailable"):
        return False
    if error.retry_after is None:
        return True
    if error.retry_after > _MAX_RETRY_AFTER_SECONDS:
        return False
    return max(error.retry_after, 0.01)


def _merged(into: Json, extra: Json) -> Json:
    """Merge deeply. Under a key that both have, both must have an object."""
    return into | {
        key: _merged(into[key], value) if key in into else value for key, value in extra.items()
    }


def _blamed_option(
    options: list[Option], rejected: Counter[str], error: ModelError
) -> Option | None:
    """The first option that the error names and that has another way left."""
    for option in options:
        has_another_way = rejected[option.about] + 1 < len(option.ways)
        if has_another_way and re.search(option.about, error.detail, re.IGNORECASE):
            return option
    return None


async def _drain(batches: AsyncIterator[list[Json]], tokens: Json) -> None:
    """Read what follows the answer: usage may come last, and the connection is then reusable."""
    with suppress(Exception):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for events in batches:
                for event in events:
                    tokens |= usage.usage_in(event)
