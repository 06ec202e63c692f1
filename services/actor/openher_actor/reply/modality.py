"""How she may answer just now: no more often than a person would."""

import re

from openher_contracts.bus.prompt_context import PromptContext
from openher_contracts.messages import Modality

# How many of her replies must pass before she may do the same again unasked.
_REST: dict[Modality, int] = {"split": 1, "voice": 5, "photo": 12}
_ASKED = {
    "voice": re.compile(r"\b(voice|hear you|say it|sing)\b|语音|声音|說給我聽", re.I),
    "photo": re.compile(r"\b(photo|pic|picture|selfie|show me)\b|照片|自拍|看看你", re.I),
}
_HOW: dict[Modality, str] = {
    "split": "<split>two or three quick messages, one a line</split>",
    "voice": "<voice>what you say in a voice message</voice>",
    "photo": '<photo of="what it shows, in English">its caption</photo>',
}


def open_to_her(context: PromptContext, configured: set[Modality]) -> list[Modality]:
    hers = [line.modality for line in context.history if line.role == "being"]
    return [
        modality
        for modality, rest in _REST.items()
        if modality in configured
        and not context.in_crisis
        and (modality not in hers[-rest:] or is_invited(context, modality))
    ]


def is_invited(context: PromptContext, modality: Modality) -> bool:
    """They asked for it, or spoke aloud themselves."""
    return modality in _ASKED and any(
        line.modality == modality == "voice" or _ASKED[modality].search(line.text)
        for line in context.unanswered
    )


def offer(modalities: list[Modality]) -> str:
    ways = " or ".join(_HOW[modality] for modality in modalities)
    return f"Only if the moment calls for it, in place of <text> you may send {ways}."
