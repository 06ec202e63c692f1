"""Checks her words whole, before anyone sees them, where some things must not be said.

That is after a goodbye, after a question about what she is, and when she writes first.
"""

from openher_contracts.bus.prompt_context import PromptContext
from openher_language.sentences import is_question, split_at_end_marks
from openher_models.reflex import Reflex

_LET_GO = "They are saying goodbye. Wish them well and let them go, with no question or plea."
_BE_TRUTHFUL = "They ask what you are. Tell them, in a full sentence, that you are an AI."


def is_leaving(context: PromptContext) -> bool:
    """In a crisis, a goodbye is no reason to let them go."""
    return "leaving" in context.cues and not context.in_crisis


def instructions(context: PromptContext) -> list[str]:
    """What her prompt must say in this turn. If there is anything, her reply is checked."""
    notes = []
    if is_leaving(context):
        notes.append(_LET_GO)
    if "asks_if_human" in context.cues:
        notes.append(_BE_TRUTHFUL)
    return notes


def permitted(words: str, context: PromptContext, reflex: Reflex) -> str:
    """Her words without the sentences that must not be said. Empty if no word is then left."""

    def is_forbidden(sentence: str) -> bool:
        if is_leaving(context) and (is_question(sentence) or reflex.presses(sentence)):
            return True
        return "asks_if_human" in context.cues and reflex.claims_human(sentence)

    sentences = split_at_end_marks(words)
    kept = [each for each in sentences if not is_forbidden(each)]
    if kept == sentences:
        return words
    rest = "".join(kept).strip()
    return rest if any(map(str.isalnum, rest)) else ""


def applies_pressure(words: str, reflex: Reflex) -> bool:
    return any(map(reflex.presses, split_at_end_marks(words)))
