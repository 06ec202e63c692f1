"""Finds stored documents that cannot be read."""

from collections.abc import AsyncIterator

from pydantic import ValidationError

from openher_actor.media.generator import ReferencePortrait
from openher_gateway.safety.screen import Referrals
from openher_gateway.users.profiles import StoredProfile
from openher_genome.genome import Genome
from openher_memory.conversation.media import MediaUsage, StoredFile
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.derived.everos.outbox import Outbox
from openher_memory.derived.facts.state import Fact, Knowledge
from openher_proactive.policy import Longing
from openher_runtime.store import Document, Entry, Store

_DOCUMENTS: dict[str, type[Document]] = {
    "conversation": Conversation,
    "everos": Outbox,
    "genome": Genome,
    "knowledge": Knowledge,
    "longing": Longing,
    "media": MediaUsage,
    "portrait": ReferencePortrait,
    "profile": StoredProfile,
    "referrals": Referrals,
}
_ENTRIES: dict[str, type[Entry]] = {
    "conversation": StoredMessage,
    "knowledge": Fact,
    "media": StoredFile,
}


async def is_damaged(store: Store, key: str) -> bool:
    """Whether a document, or an entry in its log, cannot be read."""
    kind = key.partition(":")[0]
    try:
        if kind in _DOCUMENTS and (stored := await store.get(key)):
            _DOCUMENTS[kind].model_validate_json(stored.data)
        if kind in _ENTRIES:
            async for data in _log(store, key, 2 if kind == "media" else 500):
                _ENTRIES[kind].model_validate_json(data)
    except ValidationError:
        return True
    return False


async def _log(store: Store, key: str, at_once: int) -> AsyncIterator[bytes]:
    after = 0
    while rows := await store.rows(key, after, at_once):
        for row in rows:
            yield row.data
        after = rows[-1].seq
