"""A conversation as it is stored: one small document, and a log of messages."""

import secrets
from collections.abc import Collection
from functools import partial
from typing import Literal, Self

from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract, Epoch
from openher_contracts.bus.events import OutreachRequested, Turn
from openher_contracts.frames import Error
from openher_contracts.memories import Memory
from openher_contracts.messages import Media, Message, Modality, Role
from openher_contracts.notices import NoticeKind
from openher_contracts.reminders import Reminder
from openher_contracts.vocabulary import BeingState, Reading, Relationship
from openher_memory.conversation.errors import errors_for
from openher_runtime.store import Document, Entry

MESSAGE_MEMORY = "message-"  # with its seq, the id of a message as a memory


class StoredMessage(Entry):
    """A message in the transcript.

    One that is `hidden` is still in the user's history, but she never sees it again. One that is
    `deleted` is only its id, which stops a late delivery from bringing it back.
    """

    role: Role
    text: str
    at: AwareDatetime
    modality: Modality = "text"
    reply_to: tuple[str, ...] = ()
    monologue: str = ""
    status: Literal["kept", "hidden", "deleted"] = "kept"
    timezone: str | None = None
    imported: bool = False
    name: str = ""
    media: Media | None = None
    notice: NoticeKind | None = None
    relationship: Relationship | None = None  # as her reply left it
    replaces: str | None = None  # the id of the message that this is an edit of

    @property
    def kept(self) -> bool:
        return self.status == "kept"

    @property
    def hidden(self) -> bool:
        return self.status == "hidden"

    @property
    def deleted(self) -> bool:
        return self.status == "deleted"

    @property
    def can_be_answered(self) -> bool:
        return self.role == "user" and self.kept and not self.imported

    def public(self) -> Message:
        return Message.model_validate(self, from_attributes=True)

    def memory(self) -> Memory:
        id = f"{MESSAGE_MEMORY}{self.seq}"
        return Memory(id=id, kind="message", text=self.text, sources=(self.id,), at=self.at)


class Waiting(Contract):
    """A message that waits for a reply. `trace` is for its turn's spans to join."""

    id: str
    seq: int
    length: int
    trace: dict[str, str] = {}
    guess: Reading | None = None  # the reflex's
    epoch: Epoch | None = None  # in which it was sent


class StoredReminder(Reminder):
    sources: tuple[str, ...] = ()  # the ids of the messages that asked for it
    set_by: str = ""  # the id of her reply to them
    seq: int = 0  # of that reply
    tried_at: AwareDatetime | None = None  # when it was first found to be due

    def public(self) -> Reminder:
        return Reminder(id=self.id, text=self.text, at=self.at)


class OpenTurn(Contract):
    """The turn under way. Its `relationship` counts only once the reply is stored."""

    turn: Turn
    reading: Reading
    relationship: Relationship
    speaking: bool = False
    outreach: OutreachRequested | None = None
    reminding: tuple[str, ...] = ()  # the ids of the reminders that it sends
    # How she feels by the model's reading, if that came after the actor was told.
    state: BeingState | None = None
    shifted: bool = False


class LastReply(Contract):
    """What is needed to take her last reply back, or to apply a late verdict to its turn."""

    id: str
    seq: int
    answered: tuple[Waiting, ...]
    readings: dict[str, Reading]
    relationship_before: Relationship
    cancelled: tuple[StoredReminder, ...] = ()  # the reminders that it called off
    turn: Turn | None = None
    state: BeingState | None = None  # as in `OpenTurn`
    shifted: bool = False


class Redo(Contract):
    """A regenerate or an edit whose new reply is still to come.

    Until then the messages from `from_seq` to `through_seq` that it replaces stay in the history,
    but are in no prompt.
    """

    from_seq: int
    through_seq: int
    undoes: LastReply | None  # the turn that is taken again, unless others have followed it
    original: str | None = None  # of an edit: the id of the old message
    edit: str | None = None  # and of the new one

    @property
    def answered(self) -> set[str]:
        """The messages that wait again, though they have a reply."""
        return {each.id for each in self.undoes.answered} if self.undoes else set()

    def replaces(self, message: StoredMessage) -> bool:
        within = self.from_seq <= message.seq <= self.through_seq
        return message.id == self.original or (within and message.role == "being")


class Redaction(Contract):
    """The record of a removal: what left the transcript, and must be scrubbed from derived data."""

    from_seq: int
    through_seq: int
    attempt: int  # tries up to this one are void
    deleted: tuple[str, ...] = ()  # the ids of messages
    facts: tuple[str, ...] = ()  # the ids of facts that go, beside those learned from `deleted`
    # The seqs of what is deleted or hidden, unless too many for every later turn to carry.
    gone: tuple[int, ...] | None = ()
    thoughts: tuple[int, ...] = ()  # the seqs of her messages that lost only their monologue
    reworded: bool = False  # clients must load the history again

    @property
    def is_start_over(self) -> bool:
        return self.from_seq == 0


class Conversation(Document):
    # Where it stands
    pseudonym: str = Field(default_factory=partial(secrets.token_hex, 16))  # in being events
    erased: tuple[str, ...] = ()  # earlier pseudonyms, until subscribers have been told
    seq: int = 0  # of the newest message
    replies: int = 0  # the number of the newest turn that was stored
    attempts: int = 0  # the attempt of the newest turn that was opened
    relationship: Relationship = Relationship()
    timezone: str | None = None

    # Turn-taking
    heard_at: AwareDatetime | None = None  # when the newest message or retry was sent
    answered_at: AwareDatetime | None = None  # when she last replied to one
    retries: tuple[AwareDatetime, ...] = ()  # the latest, each known again by its exact time
    waiting: tuple[Waiting, ...] = ()
    waiting_since: AwareDatetime | None = None  # when her time for the next reply began
    readings: dict[str, Reading] = {}  # the critic's, by message id
    unjudged: tuple[str, ...] = ()  # the ids that the critic has yet to read, even if answered
    open: OpenTurn | None = None
    failure: Error | None = None  # why the waiting messages get no turn until a retry
    # What the model would not take stays out of prompts, or every later turn would fail too.
    withheld: tuple[int, ...] = ()
    history_from: int = 0  # the history up to here is suspect, and left out after a refusal
    refusals: int = 0  # in a row
    # Why messages that no longer wait got no reply. Kept until the user next writes.
    set_aside: tuple[Error, ...] = ()
    last: LastReply | None = None
    redo: Redo | None = None
    reminded_at: AwareDatetime | None = None  # that she is an AI

    # Writing first
    reminders: tuple[StoredReminder, ...] = ()  # the earliest first
    raised: tuple[str, ...] = ()  # the keys of the latest subjects that she brought up unasked

    # Removals
    generation: int = 0  # rises when the user starts over
    began_at: AwareDatetime | None = None  # when they last did
    began_in: tuple[Epoch, ...] = ()  # the newest of each series in which they started over
    revision: int = 0  # rises with each redaction
    redaction: Redaction | None = None  # the newest
    scrubbing: bool = False  # no turn opens until the redaction has reached everything

    # Imports
    imported: int = 0  # how many messages
    # Imported messages that are older than those before them: the seq before, and the last seq.
    backfill: tuple[int, int] = (0, 0)
    earlier_backfills: tuple[tuple[int, int], ...] = ()

    def is_void(self, epoch: Epoch | None) -> bool:
        """Whether what was sent in that epoch is from before they started over."""
        return epoch is not None and any(
            began.series == epoch.series and epoch.number < began.number for began in self.began_in
        )

    def is_in_view(self, message: StoredMessage) -> bool:
        """Whether a prompt may show it as something that was said earlier."""
        replaced = self.redo is not None and self.redo.replaces(message)
        return message.kept and message.seq not in self.withheld and not replaced

    @property
    def is_regenerating(self) -> bool:
        return self.redo is not None and not self.redo.edit

    @property
    def history_start(self) -> int:
        """The seq after which a prompt may show the history."""
        return self.history_from if self.refusals else 0

    @property
    def relationship_before_turn(self) -> Relationship:
        """Where the next turn starts from: one that is taken again must not count twice."""
        undone = self.redo and self.redo.undoes
        return undone.relationship_before if undone else self.relationship

    @property
    def pending_reminders(self) -> tuple[StoredReminder, ...]:
        """The reminders, as if what is being edited or written again had never been said."""
        if self.redo is None:
            return self.reminders
        undone = self.redo.undoes
        others = [
            each
            for each in (*self.reminders, *(undone.cancelled if undone else ()))
            if each.sources != (self.redo.original,) and not (undone and each.set_by == undone.id)
        ]
        return tuple(sorted({each.id: each for each in others}.values(), key=lambda each: each.at))

    def awaits(self, id: str) -> bool:
        return any(each.id == id for each in self.waiting)

    def holds(self, turn: Turn) -> bool:
        """Whether that is the open turn."""
        return self.open is not None and self.open.turn == turn

    def reading_of(self, message: Waiting) -> Reading | None:
        """The critic's reading, or else the reflex's guess."""
        return self.readings.get(message.id, message.guess)

    @property
    def awaits_verdict(self) -> bool:
        """Whether the open turn rests on a guess that the critic may still overrule."""
        return self.open is not None and any(id in self.unjudged for id in self.open.turn.reply_to)

    @property
    def turn_to_start(self) -> OpenTurn | None:
        """The open turn, until she speaks in it. Starting it a second time is harmless."""
        return self.open if self.open and not self.open.speaking else None

    @property
    def typing(self) -> bool:
        """Whether she is working on a reply."""
        return bool(self.waiting) and self.failure is None

    @property
    def unanswered(self) -> list[str]:
        """The ids of the waiting messages, without those that a redo only answers again."""
        answered = self.redo.answered if self.redo else set()
        return [each.id for each in self.waiting if each.id not in answered]

    @property
    def errors(self) -> tuple[Error, ...]:
        """For each message that gets no reply, why not."""
        if self.failure is None:
            return self.set_aside
        return self.set_aside + errors_for(self.failure, self.unanswered)

    def readings_without(self, ids: Collection[str]) -> dict[str, Reading]:
        return {id: reading for id, reading in self.readings.items() if id not in ids}

    def without_waiting(self, ids: Collection[str]) -> Self:
        """Return a copy in which those messages wait no longer."""
        waiting = tuple(each for each in self.waiting if each.id not in ids)
        return self.but(waiting=waiting, readings=self.readings_without(ids))
