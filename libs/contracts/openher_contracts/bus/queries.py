"""Queries: requests that change nothing."""

from typing import Any

from pydantic import Field

from openher_contracts.base import Contract
from openher_contracts.bus.commands import PendingReply
from openher_contracts.bus.events import TurnReceived
from openher_contracts.bus.prompt_context import PromptMessage, SessionContext
from openher_contracts.bus.requests import Query
from openher_contracts.frames import Error
from openher_contracts.insight import Abilities, Monologue, OnHerMind
from openher_contracts.media import File
from openher_contracts.memories import Memories
from openher_contracts.messages import Message
from openher_contracts.profile import Profile
from openher_contracts.reminders import Reminders
from openher_contracts.vocabulary import BeingState, Cue, Relationship


class Page(Contract):
    """Some messages, oldest first. Reading goes on after `through`, which skips deleted ones."""

    messages: tuple[Message, ...]
    through: int
    more: bool


class ReadMessages(Query[Page]):
    kind = "memory.messages"
    answer = Page

    after: int
    limit: int


class Status(Contract):
    """Where a conversation stands: enough to bring a returning client up to date."""

    seq: int
    replies: int = 0
    generation: int
    revision: int
    typing: bool
    errors: tuple[Error, ...]
    relationship: Relationship


class ReadStatus(Query[Status]):
    kind = "memory.status"
    answer = Status


class FoundReply(Contract):
    message: Message | None
    error: Error | None = None  # why there will be none
    awaits_verdict: bool = False  # the critic has yet to read the message
    later_notices: tuple[Message, ...] = ()  # which the message raised after her reply


class FindReply(Query[FoundReply]):
    """Get her reply to message `id`, if it is stored yet."""

    kind = "memory.reply"
    answer = FoundReply

    id: str
    replaces: str | None = None  # the reply that is being written again


class Background(Contract):
    """What led up to a message. `perceived` says that it needs no second look."""

    recent: tuple[PromptMessage, ...] = ()
    session: SessionContext = Field(SessionContext(), alias="context")
    perceived: bool = False
    is_whole: bool = False  # or else what came before is withheld


class ReadBackground(Query[Background]):
    """Get what the critic needs to know to read message `id`."""

    kind = "memory.background"
    answer = Background

    id: str
    is_edit: bool

    @classmethod
    def of(cls, message: TurnReceived) -> "ReadBackground":
        return cls(being=message.being, id=message.id, is_edit=bool(message.replaces))


class Judgement(Contract):
    cues: frozenset[Cue]
    language: str | None = None
    by_model: bool = False  # or else the cues are only the guess's


class JudgeText(Query[Judgement]):
    """Get the model's verdict on a message that the gateway is about to refuse for their age."""

    kind = "critic.judge"
    answer = Judgement

    message: TurnReceived


class ReadMind(Query[OnHerMind]):
    kind = "memory.mind"
    answer = OnHerMind


class ReadMonologue(Query[Monologue]):
    kind = "memory.monologue"
    answer = Monologue

    id: str


class ReadFile(Query[File]):
    kind = "memory.file"
    answer = File
    seconds = 20

    id: str


class SearchMemories(Query[Memories]):
    """Recall what matches `text`, as a turn would. With no `text`, list what she knows."""

    kind = "memory.recall"
    answer = Memories

    text: str
    limit: int


class ReadReminders(Query[Reminders]):
    kind = "memory.reminders"
    answer = Reminders


class CheckEdit(Query[PendingReply]):
    """Get the id to send an edit under. Declined unless `id` is the user's last message."""

    kind = "memory.editable"
    answer = PendingReply

    id: str
    new_id: str


class ExportedMessage(Message):
    monologue: str = ""
    name: str = ""


class ExportedPage(Page):
    messages: tuple[ExportedMessage, ...]


class ExportMessages(Query[ExportedPage]):
    kind = "memory.transcript"
    answer = ExportedPage
    seconds = 60

    after: int


class Exported(Contract):
    """An owner's keys and values in a being's export."""

    parts: dict[str, Any]


class Export(Query[Exported]):
    """Every owner of data answers it with all that it keeps of a being.

    Messages and files have no bound, so they are read a page at a time instead. An optional service
    names its parts after its kinds of document, which is how they are exported while it is off.
    """

    kind = "{service}.export_data"
    answer = Exported
    seconds = 120


class ReadProfile(Query[Profile]):
    """Get the user's settings. Outreach is off in them while the user's age is in doubt."""

    kind = "gateway.profile"
    answer = Profile


class ReadState(Query[BeingState]):
    """Get her drives as of now, and her signals for an ordinary moment."""

    kind = "genome.state"
    answer = BeingState

    generation: int
    relationship: Relationship
    timezone: str | None


class ReadAbilities(Query[Abilities]):
    kind = "actor.abilities"
    answer = Abilities
