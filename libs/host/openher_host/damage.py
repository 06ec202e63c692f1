"""Finds stored documents that cannot be read."""

from typing import NamedTuple

from pydantic import ValidationError

from openher_actor.media.generator import ReferencePortrait
from openher_gateway.safety.screen import Referrals
from openher_gateway.users.profiles import StoredProfile
from openher_genome.genome import Genome
from openher_host.document_logs import MEDIA, kind_of, read_log
from openher_memory.conversation.media import MediaUsage, StoredFile
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.derived.everos.outbox import Outbox
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge
from openher_proactive.policy import Longing
from openher_runtime.store import Document, Entry, Store


class Kind(NamedTuple):
    document: type[Document]
    entry: type[Entry] | None = None  # of its log, if it has one


KINDS = {
    "conversation": Kind(Conversation, StoredMessage),
    "everos": Kind(Outbox),
    "genome": Kind(Genome),
    "knowledge": Kind(Knowledge, Fact),
    "longing": Kind(Longing),
    MEDIA: Kind(MediaUsage, StoredFile),
    "portrait": Kind(ReferencePortrait),
    "profile": Kind(StoredProfile),
    "referrals": Kind(Referrals),
}


async def is_damaged(store: Store, key: str) -> bool:
    """Whether a document, or an entry in its log, cannot be read."""
    kind = KINDS.get(kind_of(key))
    if kind is None:
        return False
    try:
        if stored := await store.get(key):
            kind.document.model_validate_json(stored.data)
        if kind.entry:
            async for row in read_log(store, key):
                kind.entry.model_validate_json(row.data)
    except ValidationError:
        return True
    return False
