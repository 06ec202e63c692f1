"""Fits messages into a prompt's budget, in bytes."""

from collections.abc import Sequence

from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.messages import clip, size
from openher_memory.conversation.state import StoredMessage

_UNANSWERED = 16_000
_HISTORY = 8_000
_HISTORY_AND_NOTES = 13_000
_LEAST_HISTORY = 2_600
_BOTH = 17_000
_MESSAGE_IN_HISTORY = 1_200
_MONOLOGUE = 160
_MARKUP = 25  # tags, and the time at a gap
_STRIDES = (16, 8, 4)
_FEWEST_MESSAGES = 4


def clipped(message: StoredMessage, limit: int) -> PromptMessage:
    return PromptMessage(
        seq=message.seq,
        modality=message.modality,
        role=message.role,
        text=clip(message.text, limit),
        at=message.at,
        monologue=clip(message.monologue, _MONOLOGUE),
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
    messages: Sequence[StoredMessage], beside: Sequence[PromptMessage], notes_bytes: int
) -> tuple[PromptMessage, ...]:
    """Return the newest messages that fit beside the unanswered ones and the notes in view.

    Where it can, the history starts at a stride, so that the next prompt starts there too.
    """
    room = min(
        max(_HISTORY_AND_NOTES - notes_bytes, _LEAST_HISTORY),
        _HISTORY,
        _BOTH - sum(size(each.text) for each in beside),
    )
    fitting: list[PromptMessage] = []
    for message in reversed(messages):
        fitted = clipped(message, _MESSAGE_IN_HISTORY)
        room -= size(fitted.text) + size(fitted.monologue) + _MARKUP
        if room < 0:
            break
        fitting.insert(0, fitted)
    if len(fitting) == len(messages) or not fitting:
        return tuple(fitting)
    for stride in _STRIDES:
        start = -(-(fitting[0].seq - 1) // stride) * stride
        later = tuple(each for each in fitting if each.seq > start)
        if len(later) >= max(_FEWEST_MESSAGES, stride // 2):
            return later
    return tuple(fitting)
