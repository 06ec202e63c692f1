"""Reads and saves conversations and their messages."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import NamedTuple

from openher_contracts.base import Being
from openher_contracts.bus.events import TurnReceived
from openher_contracts.notices import NoticeKind
from openher_memory.conversation.arrival import StoredCopy
from openher_memory.conversation.notices import REMINDERS, notice_id
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_runtime.store import Change, Decision, Documents, Store

_NEXT_FEW = 4
_BATCH = 500

Update = Callable[[Conversation], Decision[Conversation]]


class StoredPage(NamedTuple):
    """Reading goes on after `through`, which is past any deleted messages."""

    messages: list[StoredMessage]
    through: int
    more: bool


class Transcript:
    """A being's messages, and the `Conversation` that is committed together with them."""

    def __init__(self, store: Store) -> None:
        self._documents = Documents(store, "conversation", Conversation)

    # The conversation

    async def conversation(self, being: Being) -> Conversation:
        return await self.by_key(being.key)

    async def by_key(self, key: str) -> Conversation:
        return await self._documents.get(key) or Conversation()

    async def exists(self, being: Being) -> bool:
        return await self._documents.exists(being.key)

    async def update(
        self, being: Being, decide: Update, *, if_damaged: Update | None = None
    ) -> Conversation:
        """Load, decide and save atomically. A conflict runs `decide` again."""
        change = await self._documents.update(
            being.key,
            lambda conversation: decide(conversation or Conversation()),
            if_damaged=if_damaged,
        )
        return change.document

    async def change(
        self, being: Being, decide: Callable[[Conversation], Conversation]
    ) -> Conversation:
        """As `update`, for a change that touches no message."""
        return await self.update(being, lambda conversation: Change(decide(conversation)))

    # Messages by position

    async def after(self, being: Being, seq: int, limit: int) -> list[StoredMessage]:
        return await self.rows(being.key, seq, limit)

    async def rows(self, key: str, seq: int, limit: int) -> list[StoredMessage]:
        """As `after`, for a caller that has only the being's key."""
        return await self._documents.entries(key, StoredMessage, after=seq, limit=max(limit, 0))

    def all_after(self, key: str, seq: int) -> AsyncIterator[StoredMessage]:
        return self._documents.all_after(key, StoredMessage, seq)

    async def at(self, being: Being, seqs: Iterable[int]) -> list[StoredMessage]:
        return await self._documents.entries_at(being.key, StoredMessage, seqs)

    async def page(self, being: Being, after: int, limit: int) -> StoredPage:
        """Return a page of the user's history, without the deleted messages."""
        found = await self.after(being, after, limit + 1)
        page = found[:limit]
        return StoredPage(
            messages=[each for each in page if not each.deleted],
            through=page[-1].seq if page else after,
            more=len(found) > len(page),
        )

    async def latest(
        self, being: Being, conversation: Conversation, after: int
    ) -> list[StoredMessage]:
        """Return as many of the newest messages as there are after seq `after`.

        Old messages that were imported later are passed over, and take no place among them.
        """
        found: list[StoredMessage] = []
        wanted = conversation.seq - after
        through = conversation.seq
        backfills = [conversation.backfill, *reversed(conversation.earlier_backfills), (0, 0)]
        for backfill_after, backfill_through in backfills:
            count = min(wanted, through - backfill_through)
            if count > 0:
                found = await self.after(being, through - count, count) + found
                wanted -= count
            through = backfill_after
        return found

    # Messages by id

    async def find(self, being: Being, id: str) -> StoredMessage | None:
        return await self._documents.entry(being.key, StoredMessage, id)

    async def known(self, being: Being, ids: Sequence[str]) -> set[str]:
        """Return those of the ids that the transcript has."""
        return await self._documents.known(being.key, ids)

    async def notices_of(
        self, being: Being, message_id: str, kinds: Iterable[NoticeKind]
    ) -> list[StoredMessage]:
        """Return the notices of those kinds that a message has raised, even if deleted."""
        found = [await self.find(being, notice_id(message_id, kind)) for kind in kinds]
        return [notice for notice in found if notice]

    async def reply_to(self, being: Being, message: StoredMessage) -> StoredMessage | None:
        """Return her reply: nearly always the next message, but after a retry any later one."""
        batch = await self.after(being, message.seq, _NEXT_FEW)
        while batch:
            for later in batch:
                if message.id in later.reply_to:
                    return later
            batch = await self.after(being, batch[-1].seq, _BATCH)
        return None

    async def is_settled(self, being: Being, conversation: Conversation, id: str) -> bool:
        """Whether a message has its reply, or is one that gets none."""
        if conversation.awaits(id) or (message := await self.find(being, id)) is None:
            return False
        return not message.can_be_answered or await self.reply_to(being, message) is not None

    async def copy_of(self, event: TurnReceived, conversation: Conversation) -> StoredCopy:
        """Return what is already stored of an arriving message."""
        being = event.being
        kinds = [each.kind for each in event.notices]
        message = await self.find(being, event.id)
        if message is None:
            return StoredCopy(notices=await self.notices_of(being, event.id, kinds))
        notices = await self.notices_of(being, event.id, {*kinds, *REMINDERS})
        if conversation.awaits(event.id) or message.role != "user" or message.imported:
            return StoredCopy(message, notices=notices)
        reply = await self.reply_to(being, message)
        return StoredCopy(message, has_reply=reply is not None, notices=notices)
