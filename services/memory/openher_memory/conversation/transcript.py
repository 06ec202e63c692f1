"""Reads and saves conversations and their messages."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence

from openher_contracts.base import Being
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_runtime.store import Change, Decision, Documents, Store

_BATCH = 500

Decider = Callable[[Conversation], Decision[Conversation]]


class Transcript:
    def __init__(self, store: Store) -> None:
        self._documents = Documents(store, "conversation", Conversation)

    async def conversation(self, being: Being) -> Conversation:
        return await self.by_key(being.key)

    async def by_key(self, key: str) -> Conversation:
        return await self._documents.get(key) or Conversation()

    async def exists(self, being: Being) -> bool:
        return await self._documents.exists(being.key)

    async def update(
        self, being: Being, decide: Decider, *, if_damaged: Decider | None = None
    ) -> Conversation:
        change = await self._documents.update(
            being.key,
            lambda conversation: decide(conversation or Conversation()),
            if_damaged=if_damaged,
        )
        return change.document

    async def change(
        self, being: Being, decide: Callable[[Conversation], Conversation]
    ) -> Conversation:
        return await self.update(being, lambda conversation: Change(decide(conversation)))

    async def after(self, being: Being, seq: int, limit: int) -> list[StoredMessage]:
        return await self.rows(being.key, seq, limit)

    async def rows(self, key: str, seq: int, limit: int) -> list[StoredMessage]:
        return await self._documents.entries(key, StoredMessage, after=seq, limit=max(limit, 0))

    def all_after(self, key: str, seq: int) -> AsyncIterator[StoredMessage]:
        return self._documents.all_after(key, StoredMessage, seq)

    async def at(self, being: Being, seqs: Iterable[int]) -> list[StoredMessage]:
        return await self._documents.entries_at(being.key, StoredMessage, seqs)

    async def latest(
        self, being: Being, conversation: Conversation, after: int
    ) -> list[StoredMessage]:
        """From seq `after` on. Old talk that was imported later takes no place among them."""
        wanted, through, found = conversation.seq - after, conversation.seq, list[StoredMessage]()
        for start, end in [
            conversation.backfill,
            *reversed(conversation.earlier_backfills),
            (0, 0),
        ]:
            if (count := min(wanted, through - end)) > 0:
                found = [*await self.after(being, through - count, count), *found]
                wanted -= count
            through = start
        return found

    async def find(self, being: Being, id: str) -> StoredMessage | None:
        return await self._documents.entry(being.key, StoredMessage, id)

    async def known(self, being: Being, ids: Sequence[str]) -> set[str]:
        return await self._documents.known(being.key, ids)

    async def reply_to(self, being: Being, message: StoredMessage) -> StoredMessage | None:
        """Nearly always the next message. After a retry it can be any later one."""
        seq, limit = message.seq, 4
        while later := await self.after(being, seq, limit):
            if reply := next((each for each in later if message.id in each.reply_to), None):
                return reply
            seq, limit = later[-1].seq, _BATCH
        return None

    async def is_settled(self, being: Being, conversation: Conversation, id: str) -> bool:
        """Whether a message has its reply, or is one that gets none."""
        if conversation.awaits(id) or (message := await self.find(being, id)) is None:
            return False
        if message.role != "user" or message.imported or not message.kept:
            return True
        return await self.reply_to(being, message) is not None
