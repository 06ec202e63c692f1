"""Makes one call for notes, and says how it went."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Literal, NamedTuple

import structlog

from openher_contracts.base import Being
from openher_contracts.insight import OUTAGES
from openher_memory.conversation.state import StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts import extraction
from openher_memory.derived.facts.extraction import Extraction
from openher_models.chat.chain import ModelChain
from openher_models.chat.precedence import GaveWay
from openher_models.chat.types import ChatModel, ChatRequest, ModelError, TextChunk, Truncated

log = structlog.get_logger()


class Call(NamedTuple):
    """After "failed" the same messages may well fail again. An "outage" gave no answer at all."""

    outcome: Literal["skipped", "answered", "failed", "outage"]
    extracted: Extraction = extraction.NOTHING
    is_refused: bool = False


async def give_way_to_removal(transcript: Transcript, being: Being, revision: int) -> None:
    """Raise `GaveWay` if anything was removed since `revision`: a prompt may hold it."""
    if (await transcript.conversation(being)).revision != revision:
        raise GaveWay


async def ask(
    models: ModelChain,
    request: ChatRequest,
    messages: Sequence[StoredMessage],
    *,
    seconds: float,
    before_another: Callable[[], Awaitable[None]],
) -> Call:
    try:
        # A model's own limit leaves out pauses of this process. The schedule's claim does not,
        # and the call must end before another replica takes the being over.
        async with asyncio.timeout(seconds):
            extracted = await models.ask(
                lambda model: extraction_by(model, request, messages), before_another=before_another
            )
    except GaveWay:
        raise
    except Exception as error:
        log.warning("extraction failed", exc_info=error)
        is_refused = isinstance(error, ModelError) and error.code == "model_refused"
        return Call("outage" if _is_outage(error) else "failed", is_refused=is_refused)
    if extracted.rejected:
        log.warning("claims with no basis left out", count=extracted.rejected)
    return Call("answered", extracted)


async def extraction_by(
    model: ChatModel, request: ChatRequest, messages: Sequence[StoredMessage]
) -> Extraction:
    answer = ""
    try:
        async with aclosing(model.stream(request)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, TextChunk):
                    answer += chunk.text
    except Truncated:
        return extraction.parse_beginning(answer, messages)
    return extraction.parse_answer(answer, messages)


def _is_outage(error: Exception) -> bool:
    """Whether the model was away, as opposed to failing on these very messages."""
    if isinstance(error, ModelError):
        return error.code in OUTAGES
    return isinstance(error, TimeoutError)
