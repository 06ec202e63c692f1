"""Commands: requests that change state. Each is safe to send again."""

from openher_contracts.base import Contract, Epoch
from openher_contracts.bus.events import Turn
from openher_contracts.bus.requests import Command, Done
from openher_contracts.media import File
from openher_contracts.memories import Corrected, Forgotten, Imported, PastMessage
from openher_contracts.notices import Language, Notice


class TurnClaim(Contract):
    held: bool


class ClaimTurn(Command[TurnClaim]):
    """Is this still the turn to answer? Once she is `speaking`, new messages wait for the next."""

    kind = "memory.floor"
    answer = TurnClaim

    turn: Turn
    speaking: bool


class GiveHelpline(Command[Notice]):
    """The helpline for a message in which the critic saw a crisis. It counts as a referral."""

    kind = "gateway.refer"
    answer = Notice

    id: str
    language: Language
    timezone: str | None


class StoreUpload(Command[Done]):
    """The user's file, ahead of its message."""

    kind = "memory.upload"
    answer = Done
    seconds = 20

    id: str
    file: File
    epoch: Epoch | None = None


class AttachFile(Command[Done]):
    """Her file, after its message; or word that there will be none."""

    kind = "memory.attach"
    answer = Done
    seconds = 20

    id: str
    file: File | None


class ImportHistory(Command[Imported]):
    kind = "memory.import"
    answer = Imported
    seconds = 1800

    messages: tuple[PastMessage, ...]
    epoch: Epoch | None = None


class DeleteMessage(Command[Forgotten]):
    kind = "memory.delete"
    answer = Forgotten
    seconds = 60

    id: str


class ForgetMemory(Command[Forgotten]):
    kind = "memory.forget"
    answer = Forgotten
    seconds = 60

    id: str


class CorrectMemory(Command[Corrected]):
    kind = "memory.correct"
    answer = Corrected
    seconds = 60

    id: str
    text: str


class StartOver(Command[Forgotten]):
    """What was sent before `epoch` is void. With no epoch, nothing was ever sent to this being."""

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
