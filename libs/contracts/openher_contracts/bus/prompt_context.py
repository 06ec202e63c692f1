"""The part of a conversation that a turn carries to her prompt."""

from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract
from openher_contracts.messages import Modality, Role
from openher_contracts.vocabulary import Cue


class PromptMessage(Contract):
    """A message as a prompt needs it: possibly shortened, and with her monologue."""

    role: Role
    text: str
    at: AwareDatetime
    monologue: str = ""
    seq: int = 0
    modality: Modality = "text"
    outdated: bool = False  # what it says has since changed


class SessionContext(Contract):
    """What she knows of the user as a turn begins."""

    user_profile: str = ""
    episode_summary: str = ""
    foresight_text: str = ""
    relationship_depth: float = 0.0
    emotional_valence: float = 0.0
    trust_level: float = 0.0
    has_history: bool = False


def history_after(seq: int) -> int:
    """Where the history in a prompt starts, once the talk has reached `seq`.

    It moves in strides, so that most prompts extend the last and a model's cache holds.
    """
    return max(seq // 16 - 1, 0) * 16


class PromptContext(Contract):
    """All the text that a turn works with. Its size is bounded whatever the history."""

    history: tuple[PromptMessage, ...] = ()
    unanswered: tuple[PromptMessage, ...] = ()
    facts: tuple[str, ...] = ()  # relevant, from her notes or from EverOS
    memories: tuple[PromptMessage, ...] = ()  # relevant, and older than the history
    reminders: tuple[PromptMessage, ...] = ()  # relevant, and in it
    photos: tuple[str, ...] = ()  # the ids of the unanswered messages that are photos
    in_crisis: bool = False
    cues: frozenset[Cue] = frozenset()  # of the unanswered messages
    topic: PromptMessage | None = None  # for an outreach: what of theirs to write about
    session: SessionContext = Field(SessionContext(), alias="context")
    timezone: str | None = None
