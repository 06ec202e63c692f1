"""A conversation from a backup, whose turn under way went with the bus that carried it."""

from contextlib import suppress

from pydantic import ValidationError

from openher_contracts.frames import Error
from openher_memory.conversation import turn_taking
from openher_memory.conversation.state import Conversation
from openher_runtime.store.base import Saved

_INTERRUPTED = Error(code="turn_timeout", message="Her reply was interrupted.", retryable=True)


def restored(saved: Saved) -> Saved:
    """Any other document, and one that cannot be read, is left exactly as it is."""
    if saved.key.startswith("conversation:"):
        with suppress(ValidationError):
            conversation = Conversation.model_validate_json(saved.data)
            if conversation.typing or conversation.open or conversation.began_in:
                conversation = turn_taking.mark_failed(
                    conversation, conversation.failure or _INTERRUPTED
                )
                conversation = conversation.but(
                    began_in=()
                )  # the profile may have been copied an epoch earlier
                return saved._replace(data=conversation.model_dump_json().encode())
    return saved
