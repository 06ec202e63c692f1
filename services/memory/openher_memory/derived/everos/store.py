"""Reads and saves outboxes."""

from collections.abc import Callable

from openher_contracts.base import Being
from openher_memory.conversation.state import Conversation
from openher_memory.derived.everos.client import Scope
from openher_memory.derived.everos.outbox import Outbox, after_redaction
from openher_runtime.store import Change, Documents, Store


class OutboxStore:
    def __init__(self, store: Store) -> None:
        self._documents = Documents(store, "everos", Outbox)

    async def get(self, being: Being) -> Outbox:
        return await self._documents.get(being.key) or Outbox()

    async def exists(self, being: Being) -> bool:
        return await self._documents.exists(being.key)

    async def update(
        self, being: Being, change: Callable[[Outbox], Outbox], *, even_if_damaged: bool = False
    ) -> Outbox:
        def decide(stored: Outbox | None) -> Change[Outbox]:
            return Change(change(stored or Outbox()))

        if_damaged = decide if even_if_damaged else None
        saved = await self._documents.update(being.key, decide, if_damaged=if_damaged)
        return saved.document

    async def update_in_scope(self, being: Being, scope: Scope, **changes: object) -> Outbox:
        """Set those fields, unless `scope` has been left since the work on it began."""
        return await self.update(
            being, lambda old: old.but(**changes) if old.scope(being) == scope else old
        )

    async def follow_redaction(
        self, being: Being, conversation: Conversation, *, even_if_damaged: bool = False
    ) -> Outbox:
        """Apply the conversation's latest redaction, if that is still to be done."""
        return await self.update(
            being,
            lambda old: after_redaction(old, being, conversation),
            even_if_damaged=even_if_damaged,
        )
