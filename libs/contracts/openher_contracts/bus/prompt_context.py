"""The part of a conversation that a turn carries to her prompt."""

from datetime import date
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract
from openher_contracts.messages import Modality, Role
from openher_contracts.reminders import Reminder
from openher_contracts.vocabulary import Cue


class PromptMessage(Contract):
    """A message as a prompt needs it: possibly shortened, and with her monologue."""

    role: Role
    text: str
    at: AwareDatetime
    monologue: str = ""
    seq: int = 0
    modality: Modality = "text"
    changed: tuple[str, ...] = ()  # the facts that it told, and that are no longer true


class Note(NamedTuple):
    """A line of what she knows. It is a tuple, since a turn carries hundreds."""

    text: str
    at: AwareDatetime  # when it was told
    on: date | None = None  # when it happens
    is_quote: bool = False  # the text is the user's own sentence


class Notebook(Contract):
    """What she always has in view. It changes seldom, so a provider can cache it."""

    name: str = ""  # this and `about` are from the user's settings
    about: str = ""
    wishes: tuple[Note, ...] = ()
    has_style_wish: bool = False  # one of them is about how she writes
    kept: tuple[Note, ...] = ()  # what they told her to keep
    facts: tuple[Note, ...] = ()
    episodes: tuple[Note, ...] = ()
    her_life: tuple[Note, ...] = ()


class Subject(Contract):
    """Something that she may bring up. Once she has done so unasked, its `key` is retired."""

    key: str
    kind: Literal["plan", "ongoing", "news", "remark"]
    note: Note


class SessionContext(Contract):
    """How things stand between the two as a turn begins."""

    user_profile: str = ""
    episode_summary: str = ""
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
    notebook: Notebook = Notebook()
    facts: tuple[str, ...] = ()  # relevant, from the rest of her notes or from EverOS
    memories: tuple[PromptMessage, ...] = ()  # relevant, and not to be read in the history
    pointers: tuple[PromptMessage, ...] = Field((), alias="reminders")  # relevant, and in it
    silent_days: tuple[date, date] | None = None  # asked about, with nothing found of them
    subjects: tuple[Subject, ...] = ()  # the most pressing first
    pending_reminders: tuple[Reminder, ...] = ()  # the earliest, shortened
    later_reminders: int = 0  # how many more there are
    due_reminders: tuple[Reminder, ...] = ()  # those that this turn is to send
    may_write_first: bool = False
    photos: tuple[str, ...] = ()  # the ids of the unanswered messages that are photos
    in_crisis: bool = False
    is_late: bool = False  # an outage has kept her from answering
    cues: frozenset[Cue] = frozenset()  # of the unanswered messages
    session: SessionContext = Field(SessionContext(), alias="context")
    timezone: str | None = None
