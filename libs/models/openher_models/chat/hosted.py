"""A chat model behind HTTP."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import reduce

import httpx
import stamina
from httpx_aiohttp import HttpxAiohttpClient

from openher_models.chat import faults, streams, usage
from openher_models.chat.answers import visible
from openher_models.chat.parameters import Option
from openher_models.chat.providers import Provider
from openher_models.chat.types import ChatRequest, ModelError, Truncated
from openher_models.chat.wires import Ending, Json
from openher_models.watchdog import longest_call
from openher_runtime import metrics

_LONGEST_WAIT, _LONGEST_REASON = 10.0, 4000
_A_FEW_STREAMS, _LONGEST_PAUSE = 8, 0.1
_A_REPLY_LATER = 120  # seconds: a new connection's handshake would delay her first words

stamina.instrumentation.set_on_retry_hooks([])


def http_client(base_url: str, headers: dict[str, str]) -> httpx.AsyncClient:
    """httpx's own pool collapses at a few dozen streams, so aiohttp carries them."""
    return HttpxAiohttpClient(
        base_url=base_url,
        headers=headers,
        timeout=httpx.Timeout(None, connect=5),
        limits=httpx.Limits(max_connections=2048, keepalive_expiry=_A_REPLY_LATER),
    )


def _backoff(error: BaseException) -> bool | float:
    if not isinstance(error, ModelError) or error.code not in ("model_busy", "model_unavailable"):
        return False
    if error.retry_after is None:
        return True
    return error.retry_after <= _LONGEST_WAIT and max(error.retry_after, 0.01)


def _merged(into: Json, extra: Json) -> Json:
    return into | {
        key: _merged(into[key], value) if key in into else value for key, value in extra.items()
    }


async def _drain(batches: AsyncIterator[list[Json]], used: Json) -> None:
    """The bill may come last, and a response read to its end leaves its connection reusable."""
    with suppress(Exception):
        async with asyncio.timeout(0.2):
            async for events in batches:
                for event in events:
                    used |= usage.usage_in(event)


async def _reason(response: httpx.Response) -> str:
    body = b""
    async for chunk in response.aiter_bytes():
        if len(body := body + chunk) > _LONGEST_REASON:
            break
    return body[:_LONGEST_REASON].decode(errors="replace")


def _blamed(options: list[Option], tried: Counter[str], error: ModelError) -> str | None:
    open_to_change = (about for about, ways in options if tried[about] + 1 < len(ways))
    return next((about for about in open_to_change if re.search(about, error.detail, re.I)), None)


class HostedModel:
    small = False

    def __init__(
        self, provider: Provider, model: str, client: httpx.AsyncClient, timeout: float | None
    ) -> None:
        self.label = f"{model} from {provider.title}"
        self.sees = not re.search(r"step-3\.5|minimax-m2", model, re.IGNORECASE)
        self._provider, self._model, self._client = provider, model, client
        self._url = client.build_request("POST", provider.wire.path.format(model=model)).url
        self._streams = 0
        self._timeout = timeout or provider.timeout
        self._deadline = longest_call()
        self._rejected: Counter[str] = Counter()  # by option: how many ways have failed

    def stream(self, request: ChatRequest) -> AsyncGenerator[str, None]:
        return visible(self._with_retries(request), self._timeout, self._deadline)

    async def close(self) -> None:
        await self._client.aclose()

    async def _with_retries(self, request: ChatRequest) -> AsyncGenerator[str, None]:
        """Only until the first text: what has been said cannot be taken back."""
        spoke = False
        retries = stamina.retry_context(
            lambda error: not spoke and _backoff(error), attempts=3, wait_initial=0.25
        )
        async for attempt in retries:
            if attempt.num > 1:
                metrics.MODEL_CALLS.add(1, {"outcome": "retried"})
            with attempt:
                async with aclosing(self._negotiated(request)) as pieces:
                    async for piece in pieces:
                        spoke |= bool(piece)
                        yield piece

    async def _negotiated(self, request: ChatRequest) -> AsyncGenerator[str, None]:
        """What a server will not take is remembered only once a request without it has worked."""
        fixed, options = self._provider.rules(self._model, request)
        tried, first_error = self._rejected.copy(), None
        while True:
            ways = [option.ways[tried[option.about]] for option in options]
            body = reduce(_merged, [fixed, *ways], self._provider.wire.body(self._model, request))
            try:
                async with aclosing(self._exchange(body)) as pieces:
                    async for piece in pieces:
                        if first_error:
                            self._rejected |= tried
                        yield piece
                return
            except ModelError as error:
                if error.code != "model_rejected":
                    raise
                first_error = first_error or error
                if not (blamed := _blamed(options, tried, error)):
                    raise first_error from None
                tried[blamed] += 1

    async def _exchange(self, body: Json) -> AsyncGenerator[str, None]:
        """An empty piece is a sign of life, as from a model that is thinking."""
        provider, model, ending = self._provider, self._model, None
        used = Json()
        self._streams += 1
        try:
            async with self._client.stream("POST", self._url, json=body) as response:
                if not response.is_success:
                    wait, reason = response.headers.get("retry-after", ""), await _reason(response)
                    raise faults.from_response(provider, model, response.status_code, reason, wait)
                batches = streams.batches(response)
                async for events in batches:
                    pieces, ending = self._read(events, used)
                    if pieces:
                        yield "".join(pieces)
                    if ending:
                        break
                    if self._streams > _A_FEW_STREAMS:  # let tokens gather: a batch costs as one
                        await asyncio.sleep(min(self._streams / 1000, _LONGEST_PAUSE))
                if isinstance(ending, ModelError):
                    raise ending
                await _drain(batches, used)
        except ModelError:
            raise
        except Exception as error:  # no connection, no HTTP, or nothing like the wire format
            raise faults.fault("model_unavailable", provider, model, repr(error)) from None
        finally:
            self._streams -= 1
            usage.count(used)
        if ending == "truncated":
            raise Truncated
        if ending != "done":
            raise faults.fault("model_incomplete", provider, model)

    def _read(self, events: list[Json], used: Json) -> tuple[list[str], Ending | ModelError | None]:
        """The text in these events, and how the answer ended if it did."""
        pieces, ending = list[str](), None
        for event in events:
            used |= usage.usage_in(event)
            if not ending:
                if error := faults.from_event(self._provider, self._model, event):
                    return pieces, error
                text, ending = self._provider.wire.read(event)
                if ending == "refused":
                    detail = json.dumps(event, ensure_ascii=False)
                    return pieces, faults.fault(
                        "model_refused", self._provider, self._model, detail
                    )
                if event.get("type") != "ping":
                    pieces.append(text)
        return pieces, ending
