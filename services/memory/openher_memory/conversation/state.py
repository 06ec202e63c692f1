"""A conversation as it is stored: one small document, and a log of messages."""

import secrets
from collections.abc import Sequence
from functools import partial
from typing import Literal

from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract, Epoch
from openher_contracts.bus.events import OutreachRequested, Turn
from openher_contracts.frames import Error
from openher_contracts.memories import Memory
from openher_contracts.messages import Media, Message, Modality, Role
from openher_contracts.notices import NoticeKind
from openher_contracts.vocabulary import Reading, Relationship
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

    def public(self) -> Message:
        return Message.model_validate(self, from_attributes=True)

    def memory(self) -> Memory:
        id = f"{MESSAGE_MEMORY}{self.seq}"
        return Memory(id=id, kind="message", text=self.text, sources=(self.id,), at=self.at)


class Waiting(Contract):
    id: str
    seq: int
    length: int
    trace: dict[str, str] = {}


class OpenTurn(Contract):
    """The relationship that it would bring counts only once the reply is stored."""

    turn: Turn
    reading: Reading
    relationship: Relationship
    speaking: bool = False
    outreach: OutreachRequested | None = None


class LastReply(Contract):
    """What is needed to take her last reply back."""

    id: str
    seq: int
    answered: tuple[Waiting, ...]
    readings: dict[str, Reading]
    relationship_before: Relationship


class Redo(Contract):
    """A regenerate or an edit whose new reply is still to come.

    Until then the messages from `from_seq` to `through_seq` that it replaces stay in the history,
    but are in no prompt.
    """

    from_seq: int
    through_seq: int
    undoes: LastReply | None  # the turn that is taken again, unless others have followed it
    original: str | None = None  # of an edit: the ids of the old message and of the new one
    edit: str | None = None

    @property
    def answered(self) -> set[str]:
        """The messages that wait again, though they have a reply."""
        return {each.id for each in self.undoes.answered} if self.undoes else set()

    def replaces(self, message: StoredMessage) -> bool:
        within = self.from_seq <= message.seq <= self.through_seq
        return message.id == self.original or (within and message.role == "being")


class Redaction(Contract):
    """What has left the transcript, and so must leave everything that was derived from it."""

    from_seq: int
    through_seq: int
    attempt: int
    deleted: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    # The seqs of what is deleted or hidden, unless too many for every later turn to carry.
    gone: tuple[int, ...] | None = ()
    thoughts: tuple[int, ...] = ()  # with those, the seqs of what has only lost its monologue
    reworded: bool = False  # clients must load the history again

    @property
    def is_start_over(self) -> bool:
        return self.from_seq == 0


class Conversation(Document):
    pseudonym: str = Field(default_factory=partial(secrets.token_hex, 16))  # in being events
    erased: tuple[str, ...] = ()  # earlier ones, until subscribers have been told
    seq: int = 0
    replies: int = 0
    attempts: int = 0
    relationship: Relationship = Relationship()
    timezone: str | None = None

    heard_at: AwareDatetime | None = None  # when the newest message or retry was sent
    retries: tuple[AwareDatetime, ...] = ()  # the latest, each known again by its exact time
    waiting: tuple[Waiting, ...] = ()
    waiting_since: AwareDatetime | None = None
    readings: dict[str, Reading] = {}
    open: OpenTurn | None = None
    failure: Error | None = None
    # What the model would not take stays out of prompts, or every later turn would fail too.
    withheld: tuple[int, ...] = ()
    history_from: int = 0  # the history up to here is suspect, and left out after a refusal
    refusals: int = 0  # in a row
    # Why messages that no longer wait got no reply. Kept until the user next writes.
    set_aside: tuple[Error, ...] = ()
    last: LastReply | None = None
    redo: Redo | None = None
    reminded_at: AwareDatetime | None = None  # that she is an AI

    generation: int = 0  # rises when the user starts over
    began_at: AwareDatetime | None = None
    began_in: tuple[Epoch, ...] = ()  # the newest of each series in which they started over
    revision: int = 0  # rises with each redaction
    redaction: Redaction | None = None
    scrubbing: bool = False  # no turn opens until the redaction has reached everything
    imported: int = 0
    backfill: tuple[int, int] = (0, 0)  # after and through: imported talk older than the rest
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
        return self.history_from if self.refusals else 0

    @property
    def relationship_before_turn(self) -> Relationship:
        undone = self.redo and self.redo.undoes
        return undone.relationship_before if undone else self.relationship

    def awaits(self, id: str) -> bool:
        return any(each.id == id for each in self.waiting)

    def holds(self, turn: Turn) -> bool:
        return self.open is not None and self.open.turn == turn

    @property
    def typing(self) -> bool:
        return bool(self.waiting) and self.failure is None

    @property
    def errors(self) -> tuple[Error, ...]:
        answered = self.redo.answered if self.redo else set()
        owed = [each.id for each in self.waiting if each.id not in answered]
        return (*self.set_aside, *(errors_for(self.failure, owed) if self.failure else ()))


def errors_for(failure: Error, ids: Sequence[str]) -> tuple[Error, ...]:
    return tuple(failure.model_copy(update={"id": id}) for id in ids)
