"""The errors with which memory tells a user why a message gets no reply."""

from collections.abc import Sequence

from openher_contracts.frames import Error
from openher_runtime.turns import INTERNAL_FAULT

ALREADY_EDITED = Error(code="conflict", message="That message has since been edited or deleted.")
BUSY = Error(code="busy", message="Too many messages are waiting for her.", retryable=True)
FORGOTTEN = Error(code="conflict", message="She was told to forget this message.")
ID_TAKEN = Error(code="id_taken", message="That id belongs to another message. Choose a new one.")
INTERNAL = Error(code="internal", message=INTERNAL_FAULT, retryable=True)
INTERRUPTED = Error(code="turn_timeout", message="Her reply was interrupted.", retryable=True)
STARTED_OVER = Error(code="conflict", message="The conversation was started over.")
TIMED_OUT = Error(code="turn_timeout", message="No reply came in time.", retryable=True)
TURN_CHANGED = Error(code="conflict", message="That turn has since been changed.")


def errors_for(error: Error, ids: Sequence[str]) -> tuple[Error, ...]:
    """Return a copy of the error for each of these messages."""
    return tuple(error.but(id=id) for id in ids)
