"""Messages as clients see them, and their limits."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field
from pydantic_core import PydanticCustomError

from openher_contracts.base import Contract, is_empty
from openher_contracts.notices import NoticeKind

MAX_MESSAGE_CHARACTERS = 16_000
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200c\u200d\u2060\ufeff"))


def _sayable(text: str) -> str:
    if len(text) > MAX_MESSAGE_CHARACTERS:
        limit = f"{MAX_MESSAGE_CHARACTERS:,}"
        raise PydanticCustomError(
            "message_too_long", "longer than the limit of {limit} characters", {"limit": limit}
        )
    if not text.translate(_INVISIBLE).strip():
        raise PydanticCustomError("empty_message", "the message is empty")
    return text


MessageId = Annotated[str, Field(min_length=1, max_length=128)]
MessageText = Annotated[str, Field(min_length=0), AfterValidator(_sayable)]
MAX_NOTE_CHARACTERS = 500
NoteText = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS), AfterValidator(_sayable)]
Role = Literal["user", "being", "notice"]
Modality = Literal["text", "split", "voice", "photo"]


class Media(Contract):
    """A message's file. Hers is `pending` at first, since words never wait for it."""

    status: Literal["pending", "ready", "failed"]
    synthetic: bool


class Message(Contract):
    """A stored message, as clients see it."""

    type: Literal["message"] = "message"
    seq: int
    id: str
    role: Role
    text: str
    modality: Modality = "text"
    reply_to: tuple[str, ...] = ()
    at: AwareDatetime
    media: Media | None = None
    notice: NoticeKind | None = None
    hidden: bool = Field(False, exclude_if=is_empty, description="She no longer sees it.")


class Messages(Contract):
    messages: list[Message]


class Reply(Message):
    """Her message, with the notices that came before it, for a client that has no socket."""

    notices: tuple[Message, ...] = ()


def size(text: str) -> int:
    """Measure text in bytes, which track tokens across scripts far better than characters do."""
    return len(text.encode())


def clip(text: str, limit: int) -> str:
    """Shorten to `limit` bytes, keeping both ends: the point is often in the last line."""
    data = text.encode()
    if len(data) <= limit:
        return text
    half = max(limit - 5, 2) // 2
    return f"{data[:half].decode(errors='ignore')} … {data[-half:].decode(errors='ignore')}"
