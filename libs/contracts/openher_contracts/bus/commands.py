"""Commands: requests that change state. Each is safe to send again."""

from openher_contracts.base import Contract, Epoch
from openher_contracts.bus.events import Turn
from openher_contracts.bus.requests import Command, Done
from openher_contracts.media import File
from openher_contracts.memories import Corrected, Forgotten, Imported, Memory, PastMessage
from openher_contracts.notices import Notice
from openher_contracts.reminders import NewReminder, Reminder
from openher_contracts.vocabulary import BeingState, Cue, Reading, Relationship


class TurnClaim(Contract):
    held: bool
    awaits_verdict: bool = False


class ClaimTurn(Command[TurnClaim]):
    """Ask whether this is still the turn to answer.

    With `speaking`, also mark that she has begun, so that new messages wait for the next turn.
    If it is `patient`, that is not marked while the turn awaits the critic's verdict.
    """

    kind = "memory.floor"
    answer = TurnClaim

    turn: Turn
    speaking: bool
    patient: bool = False


class Reconsidered(Contract):
    """`drift` is the most that any signal moved. With no `state`, she had not yet felt the turn."""

    drift: float
    state: BeingState | None = None
    shifted: bool = False


class Reconsider(Command[Reconsidered]):
    """Feel a try at a turn by the model's reading, in place of the reflex's that it opened with."""

    kind = "genome.reconsider"
    answer = Reconsidered
    seconds = 2

    turn: Turn
    reading: Reading
    relationship: Relationship


class Notices(Contract):
    notices: tuple[Notice, ...] = ()


class Safeguard(Command[Notices]):
    """Act on the cues of accepted message `id`, and get its notices.

    That counts a referral, stops a minor, or puts their age in doubt.
    """

    kind = "gateway.safeguard"
    answer = Notices

    id: str
    cues: frozenset[Cue]
    language: str | None = None  # of the message, if a model has said
    epoch: Epoch | None = None


class StoreUpload(Command[Done]):
    """Store the user's file, ahead of its message."""

    kind = "memory.upload"
    answer = Done
    seconds = 20

    id: str
    file: File
    epoch: Epoch | None = None


class AttachFile(Command[Done]):
    """Store her file, after its message. With no `file`, mark that there will be none."""

    kind = "memory.attach"
    answer = Done
    seconds = 20

    id: str
    file: File | None


class ImportHistory(Command[Imported]):
    """Add messages from elsewhere, all or none, and index them."""

    kind = "memory.import"
    answer = Imported
    seconds = 1800

    messages: tuple[PastMessage, ...]
    epoch: Epoch | None = None


class DeleteMessage(Command[Forgotten]):
    """Delete a message, and all that came from it."""

    kind = "memory.delete"
    answer = Forgotten
    seconds = 60

    id: str


class ForgetMemory(Command[Forgotten]):
    """Have her forget a fact or a message. The user's history keeps its sources."""

    kind = "memory.forget"
    answer = Forgotten
    seconds = 60

    id: str


class CorrectMemory(Command[Corrected]):
    """Replace a memory with `text`."""

    kind = "memory.correct"
    answer = Corrected
    seconds = 60

    id: str
    text: str


class KeepMemory(Command[Memory]):
    """Have `text` in every prompt of hers until it is forgotten."""

    kind = "memory.keep"
    answer = Memory
    seconds = 60

    text: str
    epoch: Epoch


class SetReminder(Command[Reminder]):
    kind = "memory.remind"
    answer = Reminder

    reminder: NewReminder
    epoch: Epoch


class CancelReminder(Command[Done]):
    kind = "memory.unremind"
    answer = Done
    seconds = 60

    id: str


class StartOver(Command[Forgotten]):
    """Erase a being. What was sent before `epoch` is void; with none, nothing ever was sent."""

    kind = "memory.reset"
    answer = Forgotten
    seconds = 60

    epoch: Epoch | None = None


class PendingReply(Contract):
    """Message `id` waits for a reply that takes the place of `replaces`."""

    id: str
    replaces: str | None = None


class Regenerate(Command[PendingReply]):
    """Have her last reply written again. It stays until the new one is stored."""

    kind = "memory.regenerate"
    answer = PendingReply
    seconds = 60


class Forget(Command[Done]):
    """Drop what is older than `generation`, and any text of the messages at `seqs`.

    Memory sends it after each removal, and every other owner of data answers it. Where the
    messages are too many to list, all from `from_seq` to `through_seq` count. Turns up to `attempt`
    may still be on their way, and are void.

    So an owner stores each turn's `generation` with its data, and deletes data with a lower one.
    The command comes again ten seconds later, for whatever a late event has written meanwhile.
    """

    kind = "{service}.forget"
    answer = Done

    generation: int
    from_seq: int
    through_seq: int
    seqs: tuple[int, ...] | None = None
    attempt: int

    @property
    def is_start_over(self) -> bool:
        return self.from_seq == 0
