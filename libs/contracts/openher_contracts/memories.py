"""What she remembers, and the user's control over it."""

from datetime import UTC, date, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract, is_empty
from openher_contracts.messages import MessageId, MessageText, Role

Category = Literal["wish", "kept", "episode", "her_life"]


class Memory(Contract):
    """`past` is a fact that a newer one has replaced, and `plan` an open loop.

    A fact with no `category` is something that she has noted of the user's life.
    """

    id: str
    kind: Literal["fact", "past", "plan", "message"]
    text: str
    sources: tuple[str, ...]
    at: AwareDatetime
    on: date | None = None
    category: Category | None = Field(None, exclude_if=is_empty)


Related = Annotated[
    tuple[Memory, ...],
    Field(exclude_if=is_empty, description="What may hold the same thing, and remains."),
]


class Corrected(Memory):
    related: Related = ()


class Memories(Contract):
    memories: tuple[Memory, ...]


class PastMessage(Contract):
    """A notice, as an export has them, is the server's own words and is passed over."""

    id: MessageId
    role: Role
    text: MessageText
    at: AwareDatetime = Field(gt=datetime(1980, 1, 1, tzinfo=UTC))  # 20240605 would be read as 1970
    name: str = Field("", max_length=80)
    hidden: bool = False  # she was told to forget it


class ImportNote(Contract):
    """What happened to `count` lines of a file. `lines` are the numbers of the first twenty."""

    reason: str
    count: int
    lines: tuple[int, ...]


class Imported(Contract):
    """`left_out` and `changed` are for a chat file, and are absent when empty."""

    imported: int
    already_known: int
    left_out: tuple[ImportNote, ...] = Field((), exclude_if=is_empty)
    changed: tuple[ImportNote, ...] = Field((), exclude_if=is_empty)


EverOSOutcome = Literal["not used", "erased", "pending", "unreachable, not erased"]


class Forgotten(Contract):
    """Everything of ours is gone. `everos` says what became of its copy."""

    everos: EverOSOutcome
    related: Related = ()
