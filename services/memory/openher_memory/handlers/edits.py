"""Regenerating and editing. What they replace stays until her new reply is stored."""

from dataclasses import dataclass
from datetime import datetime

from openher_contracts.base import Being, digest
from openher_contracts.bus.commands import PendingReply
from openher_contracts.bus.events import TurnReceived, TurnReplied
from openher_contracts.bus.queries import CheckEdit
from openher_memory.conversation import revisions, turn_taking
from openher_memory.conversation.state import Conversation, Redo, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.provenance.tracing import Provenance, Removal
from openher_runtime.errors import Declined
from openher_runtime.store import Change

_LOOK_BACK = 50  # messages


@dataclass(frozen=True, slots=True)
class Edits:
    transcript: Transcript
    provenance: Provenance

    async def check(self, query: CheckEdit) -> PendingReply:
        """Says under which id to send the edit. The same edit again gets the same id."""
        being, id = query.being, query.new_id
        while (sent := await self.transcript.find(being, id)) and sent.status == "deleted":
            id = digest(id)  # that try was given up for another text
        if sent is None:
            conversation = await self.transcript.conversation(being)
            theirs = await self._their_latest(being, conversation)
            others = [each for each in theirs if each.replaces != query.id]
            if not others or others[-1].id != query.id:
                raise Declined("conflict", "Only your own last message can be edited.")
            if others[-1].modality != "text":
                raise Declined("conflict", "A photo or voice message cannot be edited.")
        return PendingReply(id=id)

    async def original(self, being: Being, id: str | None) -> StoredMessage | None:
        """The message that an edit of `id` replaces: for an edit that failed, its own original."""
        message = await self.transcript.find(being, id) if id else None
        if message is None or message.status == "deleted":
            return None
        return await self.original(being, message.replaces) or message

    async def begin(
        self, conversation: Conversation, edit: TurnReceived, original: StoredMessage
    ) -> Change[Conversation]:
        """Delete earlier tries at this edit, and the original too if it has no reply to keep."""
        being = edit.being
        reply = await self.transcript.reply_to(being, original)
        theirs = await self._their_latest(being, conversation)
        doomed = [each for each in theirs if each.replaces == original.id and each.id != edit.id]
        if reply is None:
            doomed.append(original)
        change = Change(conversation)
        if doomed:
            change = (await self.provenance.of_deleting(being, doomed)).applied_to(conversation)
        if reply is None:
            return change
        return change._replace(
            document=revisions.editing(change.document, original, reply, edit.id)
        )

    async def finish(
        self, conversation: Conversation, redo: Redo, event: TurnReplied, now: datetime
    ) -> Change[Conversation]:
        """Store her new reply, and delete what it replaces in the same commit."""
        being = event.being
        removal = Removal(changed=[], facts=[], related=[], since=redo.from_seq)
        reply = await self.transcript.find(being, redo.undoes.id) if redo.undoes else None
        if original := await self.original(being, redo.original):
            removal = await self.provenance.of_deleting(being, [original])
            reply = reply or await self.transcript.reply_to(being, original)
        # One that also answers other messages stays, unless they are being answered again.
        if reply and (redo.undoes or reply.reply_to == (redo.original,)):
            others = [each for each in removal.changed if each.id != reply.id]
            gone = revisions.tombstone(reply).model_copy(update={"reply_to": ()})
            removal = removal._replace(
                changed=[*others, gone], reworded=removal.reworded and not redo.undoes
            )
        # Only earlier tries are void: this one has seen nothing of what is deleted.
        cleared = removal.applied_to(conversation.but(attempts=conversation.attempts - 1)).document
        answered = turn_taking.answer(
            cleared.but(attempts=conversation.attempts, open=conversation.open, redo=redo),
            event,
            now,
        )
        return Change(answered.document, [*removal.changed, *answered.entries])

    async def _their_latest(self, being: Being, conversation: Conversation) -> list[StoredMessage]:
        latest = await self.transcript.latest(
            being, conversation, max(conversation.seq - _LOOK_BACK, 0)
        )
        return [each for each in latest if each.role == "user" and each.status != "deleted"]
