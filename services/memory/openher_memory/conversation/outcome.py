"""What a decision about a conversation returns. `handlers/commit.py` carries it out."""

from collections.abc import Sequence
from typing import NamedTuple

from openher_contracts.being_events import BeingEvent
from openher_contracts.bus.events import TurnEvent
from openher_contracts.frames import ServerFrame
from openher_memory.conversation.state import Conversation, OpenTurn, StoredMessage


class Outcome(NamedTuple):
    """What to commit, and what to send afterwards, in this order.

    A process can die between the two, and its event is then delivered again. So the outcome of a
    redelivery commits nothing, but still sends all that is due.
    """

    conversation: Conversation
    entries: Sequence[StoredMessage] = ()  # new or changed messages
    clear: bool = False  # empty the transcript first

    frames: Sequence[ServerFrame] = ()
    being_events: Sequence[BeingEvent] = ()
    events: Sequence[TurnEvent] = ()
    turn: OpenTurn | None = None  # to start, by publishing `turn.recalled`

    def followed_by(self, later: "Outcome") -> "Outcome":
        """Join this with an outcome that was decided from its conversation, for one commit."""
        return Outcome(
            later.conversation,
            entries=[*self.entries, *later.entries],
            clear=self.clear,
            frames=[*self.frames, *later.frames],
            being_events=[*self.being_events, *later.being_events],
            events=[*self.events, *later.events],
            turn=later.turn,
        )
