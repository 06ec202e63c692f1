"""What every chat model offers, whoever runs it."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from pydantic import BaseModel

from openher_contracts.insight import ModelStatus
from openher_models.chat.capabilities import Capabilities, Purpose
from openher_models.chat.thinking import END_OF_THINKING


class ChatMessage(TypedDict):
    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatRequest:
    """One call to a model. Messages alternate, and begin and end with the user's.

    `schema` asks for JSON and `pattern` for a regular expression. Models that cannot enforce
    them ignore them, so the prompt must ask too.
    """

    purpose: Purpose = "reply"
    system: str
    # Up to two parts that follow `system`. Each changes more often, and is cached on its own.
    standing: tuple[str, ...] = ()
    messages: list[ChatMessage]
    max_tokens: int
    temperature: float
    schema: dict[str, Any] | None = None
    pattern: str | None = None
    photos: tuple[str, ...] = ()  # JPEGs in base64, shown with the last message

    @property
    def instructions(self) -> str:
        """The whole system prompt."""
        return "\n\n".join([self.system, *self.standing])


@dataclass(slots=True)
class TextChunk:
    """The next part of the answer's text. It is never empty, and holds no thinking."""

    text: str


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens of one request, as its provider reports them. `input` includes the other two."""

    input: int = 0
    cached: int = 0
    cache_write: int = 0
    output: int = 0


# What a stream yields, in the order in which the model wrote it. Joined, the text chunks are the
# answer. Nothing follows an error. Other kinds may join this union, so check each chunk's type.
Chunk: TypeAlias = TextChunk | Usage

Fault = Literal[
    "model_auth",
    "model_quota",
    "model_busy",
    "model_not_found",
    "model_rejected",
    "model_refused",
    "model_overflow",
    "model_unavailable",
    "model_timeout",
    "model_incomplete",
    "model_loading",
]


class ModelError(Exception):
    """A call to a model failed.

    The message is ours, and fit for users and logs. `detail` is the provider's, and is not.
    `category` is the provider's reason for a refusal, where it is one that we know.
    """

    def __init__(
        self,
        code: Fault,
        message: str,
        *,
        detail: str = "",
        retry_after: float | None = None,
        category: str = "",
    ) -> None:
        super().__init__(message)
        self.code = code
        self.detail = detail
        self.retry_after = retry_after
        self.category = category

    @property
    def self_harm(self) -> bool:
        return self.category == "self_harm"

    @property
    def http_status(self) -> int | None:
        return int(found[1]) if (found := re.match(r"HTTP (\d{3})", self.detail)) else None


class Truncated(ModelError):
    """The text so far is good, but the token limit cut it short."""

    def __init__(self) -> None:
        super().__init__("model_incomplete", "The model ran out of tokens before it had answered.")


class ChatModel(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def can(self) -> Capabilities: ...

    @property
    def label(self) -> str: ...

    @property
    def status(self) -> ModelStatus: ...

    def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        """Yield the answer in the order in which it is written, until it ends or fails.

        A failure is a `ModelError`, and may follow some chunks. Closing the stream ends the call.
        """

    async def close(self) -> None: ...


def json_request(
    purpose: Purpose, system: str, data: object, schema: dict[str, Any], *, max_tokens: int
) -> ChatRequest:
    """Asks for a steady answer in JSON about `data`, which goes as JSON so that text stays text."""
    content = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return ChatRequest(
        purpose=purpose,
        system=system,
        messages=[{"role": "user", "content": content}],
        max_tokens=max_tokens,
        temperature=0.1,
        schema=schema,
    )


def json_in(answer: str) -> dict[str, Any]:
    """The first JSON object, whatever is around it. One that is cut off is a `ValueError`."""
    if not answer.lstrip().startswith(("{", "`")):
        answer = answer.split(END_OF_THINKING, 1)[-1]
    found, _ = json.JSONDecoder(strict=False).raw_decode(answer, answer.index("{"))
    return dict(found)


def strict_schema(answer: type[BaseModel]) -> dict[str, Any]:
    """The JSON Schema of `answer`, in the one form that every provider takes.

    Objects are closed, every field is required, and references are written out. Only types and
    enums are kept. `X | None` is asked for as `X`, so `answer` may accept more than is asked for.
    """
    schema = answer.model_json_schema()
    return _strict(schema, schema.get("$defs", {}))


def _strict(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        return _strict(definitions[schema["$ref"].removeprefix("#/$defs/")], definitions)
    if "anyOf" in schema:
        [not_null] = [each for each in schema["anyOf"] if each.get("type") != "null"]
        return _strict(not_null, definitions)
    if schema["type"] == "array":
        return {"type": "array", "items": _strict(schema["items"], definitions)}
    if schema["type"] == "object":
        fields = {name: _strict(each, definitions) for name, each in schema["properties"].items()}
        return {
            "type": "object",
            "properties": fields,
            "required": list(fields),
            "additionalProperties": False,
        }
    return {key: schema[key] for key in ("type", "enum") if key in schema}


async def complete(model: ChatModel, request: ChatRequest) -> str:
    """The whole text of the model's answer."""
    async with aclosing(model.stream(request)) as chunks:
        return "".join([chunk.text async for chunk in chunks if isinstance(chunk, TextChunk)])
