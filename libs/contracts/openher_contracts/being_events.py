"""What other systems hear of a being: CloudEvents 1.0, on the subject that is their `type`.

They hold numbers and a pseudonym, and never text.
"""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from openher_contracts.base import Contract
from openher_contracts.messages import Modality
from openher_contracts.vocabulary import Drives, Relationship, Signals


class Envelope(Contract):
    specversion: Literal["1.0"] = "1.0"
    id: str = Field(description="The same for every delivery of one event.")
    source: Literal["/openher"] = "/openher"
    subject: str = Field(description="The being's pseudonym. It is random, and ends with her.")
    time: AwareDatetime
    datacontenttype: Literal["application/json"] = "application/json"
    dataversion: Literal[1] = Field(1, description="Rises only if a field is changed or dropped.")


class Nothing(Contract):
    pass


class OfTurn(Contract):
    turn: int = Field(description="Counts her messages. A regenerated reply keeps its number.")


class Reply(OfTurn):
    messages: int = Field(description="How many of the user's it answers.")
    modality: Modality


class Mood(OfTurn):
    signals: Signals
    drives: Drives


class Bond(OfTurn):
    relationship: Relationship


class TurnCompleted(Envelope):
    """Her reply is stored."""

    type: Literal["being.turn.completed"] = "being.turn.completed"
    data: Reply


class OutreachSent(Envelope):
    """She wrote first."""

    type: Literal["being.outreach.sent"] = "being.outreach.sent"
    data: Reply


class ReminderSent(Envelope):
    """She sent a reminder that the user had set."""

    type: Literal["being.reminder.sent"] = "being.reminder.sent"
    data: Nothing = Nothing()


class SignalsChanged(Envelope):
    """The mood in which she last spoke."""

    type: Literal["being.signals.changed"] = "being.signals.changed"
    data: Mood


class RelationshipChanged(Envelope):
    """The relationship after a reply."""

    type: Literal["being.relationship.changed"] = "being.relationship.changed"
    data: Bond


class PhaseShifted(Envelope):
    """Bad turns have piled up, and her mood has turned."""

    type: Literal["being.phase.shifted"] = "being.phase.shifted"
    data: Mood


class SafetyReferred(Envelope):
    """The user was given a helpline."""

    type: Literal["being.safety.referred"] = "being.safety.referred"
    data: Nothing = Nothing()


class Erased(Envelope):
    """The user started over or erased everything. Delete what you hold under this pseudonym."""

    type: Literal["being.erased"] = "being.erased"
    data: Nothing = Nothing()


BeingEvent = (
    TurnCompleted
    | OutreachSent
    | ReminderSent
    | SignalsChanged
    | RelationshipChanged
    | PhaseShifted
    | SafetyReferred
    | Erased
)
BEING_EVENT: TypeAdapter[BeingEvent] = TypeAdapter(
    Annotated[BeingEvent, Field(discriminator="type")]
)
