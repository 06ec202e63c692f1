"""Mends a conversation from a backup, whose turn under way went with the bus that carried it."""

from pydantic import ValidationError

from openher_memory.conversation import turn_taking
from openher_memory.conversation.errors import INTERRUPTED
from openher_memory.conversation.state import Conversation
from openher_runtime.store.base import Saved


def restored(saved: Saved) -> Saved:
    """Fail the turn under way. Other documents, and unreadable ones, are left as they are."""
    if not saved.key.startswith("conversation:"):
        return saved
    try:
        conversation = Conversation.model_validate_json(saved.data)
    except ValidationError:
        return saved
    if not (conversation.typing or conversation.open or conversation.began_in):
        return saved
    conversation = turn_taking.mark_failed(conversation, conversation.failure or INTERRUPTED)
    # The profile may have been copied an epoch earlier, which would make every message void.
    conversation = conversation.but(began_in=())
    return saved._replace(data=conversation.model_dump_json().encode())
