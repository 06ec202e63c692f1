"""What the engine asks of a runner, and what it gets back."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, TypedDict

TOP_K = 40
MIN_P = 0.08


class Question(NamedTuple):
    turns: list[dict[str, str]]  # the system's first
    max_tokens: int
    temperature: float
    schema: dict[str, Any] | None
    pattern: str | None


class Piece(TypedDict):
    text: str
    cut: bool  # the token limit ended the answer here


class Runner(Protocol):
    def answer(self, question: Question) -> Iterator[Piece]:
        """Raise `OverflowError` for a prompt that is too long, and `ValueError` for a fault."""

    def grown_bytes(self) -> int:
        """The memory that only a restart would give back."""
