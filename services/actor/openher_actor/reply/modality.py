"""Which modalities she may use besides text. She uses none more often than a person would."""

from openher_contracts.bus.prompt_context import PromptContext
from openher_contracts.messages import Modality
from openher_contracts.vocabulary import Cue
from openher_models.media.choice import MediaProviders

# How many of her replies must pass before she may do the same again unasked.
_REST: dict[Modality, int] = {"split": 1, "voice": 5, "photo": 12}
_ASKED: dict[Modality, Cue] = {"voice": "wants_voice", "photo": "wants_photo"}
_HOW: dict[Modality, str] = {
    "split": "<split>two or three quick messages, one a line</split>",
    "voice": "<voice>what you say in a voice message</voice>",
    "photo": '<photo of="what it shows, in English">its caption</photo>',
}


def configured_modalities(providers: MediaProviders) -> set[Modality]:
    configured: set[Modality] = {"split"}
    if providers.voice:
        configured.add("voice")
    if providers.image_model:
        configured.add("photo")
    return configured


def allowed_modalities(context: PromptContext, configured: set[Modality]) -> list[Modality]:
    """Those that she may use in this turn."""
    hers = [message.modality for message in context.history if message.role == "being"]
    return [
        modality
        for modality, rest in _REST.items()
        if modality in configured
        and not context.in_crisis
        and (modality not in hers[-rest:] or is_invited(context, modality))
    ]


def is_invited(context: PromptContext, modality: Modality) -> bool:
    """Whether they asked for it, or, for her voice, spoke aloud themselves."""
    spoke = any(message.modality == "voice" for message in context.unanswered)
    return _ASKED.get(modality) in context.cues or (modality == "voice" and spoke)


def offer(modalities: list[Modality]) -> str:
    """The note that tells the model how to use them."""
    forms = " or ".join(_HOW[modality] for modality in modalities)
    return f"Only if the moment calls for it, in place of <text> you may send {forms}."
