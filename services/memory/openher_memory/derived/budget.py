"""Fits messages into a prompt's budget, in bytes."""

from collections.abc import Sequence

from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.messages import clip, size
from openher_memory.conversation.state import StoredMessage

_UNANSWERED = 16_000
_HISTORY, _HISTORY_LINE = 8_000, 1_200
_BOTH = 17_000


def line(message: StoredMessage, limit: int, *, outdated: bool = False) -> PromptMessage:
    return PromptMessage(
        seq=message.seq,
        modality=message.modality,
        role=message.role,
        text=clip(message.text, limit),
        at=message.at,
        monologue=clip(message.monologue, 300),
        outdated=outdated,
    )


def unanswered(messages: Sequence[StoredMessage]) -> tuple[PromptMessage, ...]:
    """Short messages stay whole, and long ones share what is left."""
    room, limits = _UNANSWERED, {}
    for done, message in enumerate(sorted(messages, key=lambda each: size(each.text))):
        limits[message.seq] = min(size(message.text), room // (len(messages) - done))
        room -= limits[message.seq]
    return tuple(line(message, limits[message.seq]) for message in messages)


def history(
    messages: Sequence[StoredMessage], beside: Sequence[PromptMessage]
) -> tuple[PromptMessage, ...]:
    """The newest messages that fit beside the unanswered ones."""
    room = min(_HISTORY, _BOTH - sum(size(each.text) for each in beside))
    lines = []
    for message in reversed(messages):
        lines.append(line(message, _HISTORY_LINE))
        room -= size(lines[-1].text) + size(lines[-1].monologue)
        if room < 0:
            lines.pop()
            break
    return tuple(reversed(lines))
