"""Fits messages into a prompt's budget, in bytes."""

from collections.abc import Sequence

from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.messages import clip, size
from openher_memory.conversation.state import StoredMessage

_UNANSWERED = 16_000
_HISTORY = 8_000
_BOTH = 17_000
_MESSAGE_IN_HISTORY = 1_200
_MONOLOGUE = 300


def clipped(message: StoredMessage, limit: int, *, outdated: bool = False) -> PromptMessage:
    return PromptMessage(
        seq=message.seq,
        modality=message.modality,
        role=message.role,
        text=clip(message.text, limit),
        at=message.at,
        monologue=clip(message.monologue, _MONOLOGUE),
        outdated=outdated,
    )


def unanswered(messages: Sequence[StoredMessage]) -> tuple[PromptMessage, ...]:
    """Fit them all: short messages stay whole, and long ones share what is left."""
    room = _UNANSWERED
    limits = {}
    for done, message in enumerate(sorted(messages, key=lambda each: size(each.text))):
        share = room // (len(messages) - done)
        limits[message.seq] = min(size(message.text), share)
        room -= limits[message.seq]
    return tuple(clipped(message, limits[message.seq]) for message in messages)


def history(
    messages: Sequence[StoredMessage], beside: Sequence[PromptMessage]
) -> tuple[PromptMessage, ...]:
    """Return the newest messages that fit beside the unanswered ones."""
    room = min(_HISTORY, _BOTH - sum(size(each.text) for each in beside))
    newest_first = []
    for message in reversed(messages):
        fitted = clipped(message, _MESSAGE_IN_HISTORY)
        room -= size(fitted.text) + size(fitted.monologue)
        if room < 0:
            break
        newest_first.append(fitted)
    return tuple(reversed(newest_first))
