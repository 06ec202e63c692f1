"""The events. Each travels on JetStream as `<kind>.<being key>`, at least once."""

from datetime import date
from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime, Field

from openher_contracts.base import Being, Contract, Epoch, digest
from openher_contracts.bus.prompt_context import PromptContext
from openher_contracts.messages import Modality
from openher_contracts.notices import Notice
from openher_contracts.persona import StyleExample
from openher_contracts.reminders import NewReminder
from openher_contracts.vocabulary import BeingState, Gravity, Reading, Relationship, Signals


class Event(Contract):
    kind: ClassVar[str]

    version: Literal[1] = 1
    being: Being
    at: AwareDatetime

    @property
    def subject(self) -> str:
        return f"{self.kind}.{self.being.key}"


# Why she speaks: to answer the user's messages, of her own accord, or to send a reminder.
Cause = Literal["message", "outreach", "reminder"]


def _cause_of_older_turn(fields: dict[str, Any]) -> Cause:
    """A turn that an earlier release stored or queued names no cause, and had one of these two."""
    return "message" if fields.get("reply_to") else "outreach"


class Turn(Contract):
    """One try at her next reply.

    `number` rises with each stored reply and `attempt` with each try. Tries with the same number
    start from the same state, so she learns once per turn however often it is tried.
    """

    number: int
    attempt: int
    generation: int = 0  # rises when the user starts over
    opened_at: AwareDatetime
    reply_to: tuple[str, ...]
    cause: Cause = Field(default_factory=_cause_of_older_turn)
    is_return: bool = False  # they have come back to her after some hours

    @property
    def id(self) -> str:
        """Unique among one being's tries."""
        return digest(str(self.attempt), str(self.opened_at.timestamp()))


class MessageEvent(Event):
    """An event about the user's message `id`. Void if they have started over since `epoch`."""

    id: str
    epoch: Epoch | None = None


class TurnReceived(MessageEvent):
    """The gateway has accepted a message. Sent again with a new `at`, it is a retry."""

    kind = "turn.received"

    text: str
    timezone: str | None = None
    modality: Modality = "text"
    notices: tuple[Notice, ...] = ()
    guess: Reading | None = None  # the reflex's, on which she starts while the critic reads it
    language: str | None = None  # of their notices
    is_vouched: bool = False  # it put their age in doubt, and they have answered that
    replaces: str | None = None  # the id of the message that this is an edit of
    trace: dict[str, str] = {}  # for its turn to join, however long that takes to open


class VerdictWanted(TurnReceived):
    """A message is taken up after an outage, during which no model could judge it."""

    kind = "verdict.wanted"


class NoticeRaised(MessageEvent):
    """A notice is owed apart from its message, which the gateway or a provider refused."""

    kind = "notice.raised"

    notices: tuple[Notice, ...]


class TurnPerceived(MessageEvent):
    """The critic has read a message. It may come before the message does, or after its reply.

    The first stands, except that the model's takes the place of the reflex's.
    """

    kind = "turn.perceived"

    reading: Reading
    notices: tuple[Notice, ...] = ()  # those that the gateway did not give


class TurnEvent(Event):
    """An event about one try at a turn. Until its reply is stored, memory can close it as void."""

    turn: Turn


class TurnRecalled(TurnEvent):
    """Memory has opened a turn, and gathered all the text that it needs."""

    kind = "turn.recalled"

    reading: Reading
    relationship: Relationship
    context: PromptContext = Field(alias="scene")


class TurnFelt(TurnEvent):
    """The genome has worked out how she feels in this turn."""

    kind = "turn.felt"

    state: BeingState
    context: PromptContext = Field(alias="scene")
    examples: tuple[StyleExample, ...] = ()
    shifted: bool = False  # this turn brought a phase shift
    usual: Signals = Signals.of([0.5] * 8)  # those that she was born to give a stranger
    gravity: Gravity | None = None


class TurnReplied(TurnEvent):
    """The actor has written her whole reply."""

    kind = "turn.replied"

    text: str
    monologue: str
    modality: Modality = "text"
    photo_of: str = ""
    state: BeingState
    shifted: bool = False
    raised: tuple[str, ...] = ()  # the keys of the subjects that she brought up unasked
    reminders: tuple[NewReminder, ...] = ()  # those that she has promised
    cancelled: tuple[str, ...] = ()  # the ids of those that she has called off


class TurnPassed(TurnEvent):
    """She could have written first, and chose not to. `declined` are the subjects to retire."""

    kind = "turn.passed"

    declined: tuple[str, ...] = ()


class TurnStored(TurnEvent):
    """Memory has put her reply in the transcript. Until then, it could still be dropped."""

    kind = "turn.stored"

    state: BeingState
    modality: Modality = "text"
    shifted: bool = False


class MediaRequested(TurnEvent):
    """Memory asks for a stored reply's file. `text` is what to say, or what the photo shows."""

    kind = "media.requested"

    modality: Modality
    text: str
    signals: Signals


class TurnFailed(TurnEvent):
    """A service could not take this try further. `code` and `message` are for the user."""

    kind = "turn.failed"

    code: str
    message: str


class DriveTick(Event):
    """The genome says that she has come to miss the user. `attempt` is the last that she felt."""

    kind = "drive.tick"

    attempt: int
    number: int = 0  # of that attempt's turn
    hunger: float
    unanswered: int


class DaysPlanned(Event):
    """Memory says on which days to come the user has something planned."""

    kind = "days.planned"

    generation: int
    days: tuple[date, ...]


class OutreachRequested(Event):
    """Proactive asks her to write first. Void past `expires`, or past `after` replies of hers."""

    kind = "outreach.requested"

    after: int
    unanswered: int = 0
    expires: AwareDatetime
    timezone: str | None
    for_a_plan: bool = False  # only if one is for today, and has not had its word


class ProfileChanged(Event):
    """The gateway has saved settings that may let her write first."""

    kind = "profile.changed"


_TURN_STEPS: list[type[Event]] = [
    TurnReceived,
    VerdictWanted,
    TurnPerceived,
    TurnRecalled,
    TurnFelt,
    TurnReplied,
]
_BACKGROUND: list[type[Event]] = [
    TurnStored,
    NoticeRaised,
    MediaRequested,
    TurnFailed,
    TurnPassed,
    DriveTick,
    DaysPlanned,
    OutreachRequested,
    ProfileChanged,
]

EVENTS = {event.kind: event for event in _TURN_STEPS + _BACKGROUND}
TURN_STEPS = {event.kind for event in _TURN_STEPS}  # the kinds that a user waits for
