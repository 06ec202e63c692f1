"""Regenerating and editing. What they replace stays until her new reply is stored."""

from dataclasses import dataclass
from datetime import datetime

from openher_contracts.base import Being, digest
from openher_contracts.bus.commands import PendingReply, Regenerate
from openher_contracts.bus.events import TurnReceived, TurnReplied
from openher_contracts.bus.queries import CheckEdit
from openher_memory.conversation import revisions, turn_taking
from openher_memory.conversation.notices import OF_A_VERDICT
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, Redo, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.provenance.tracing import Provenance, Removal
from openher_memory.handlers.commit import Committer
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined

_LOOK_BACK = 50  # messages


@dataclass(frozen=True, slots=True)
class EditHandlers:
    """An edit arrives as a message, so the turn's handlers call `begin` and `finish`."""

    clock: Clock
    transcript: Transcript
    provenance: Provenance
    committer: Committer

    async def regenerate(self, command: Regenerate) -> PendingReply:
        async def decide(conversation: Conversation) -> Outcome:
            most = len(OF_A_VERDICT) + 1  # a late verdict's notices follow her reply
            latest = await self.transcript.after(
                command.being, max(conversation.seq - most, 0), most
            )
            newest_said = max((each.seq for each in latest if each.role != "notice"), default=0)
            outcome = revisions.regenerate(conversation, newest_said, self.clock())
            if outcome is None:
                raise Declined("conflict", "The newest message is not a reply that can be redone.")
            return outcome

        redo = (await self.committer.commit_and_send(command.being, decide)).redo
        assert redo
        assert redo.undoes
        return PendingReply(id=redo.undoes.answered[-1].id, replaces=redo.undoes.id)

    async def check_edit(self, query: CheckEdit) -> PendingReply:
        """Say under which id to send an edit. The same edit again gets the same id."""
        being = query.being
        id = query.new_id
        while (sent := await self.transcript.find(being, id)) and sent.deleted:
            id = digest(id)  # that try was given up for another text
        if sent is None:
            theirs = await self._their_latest(being, await self.transcript.conversation(being))
            others = [each for each in theirs if each.replaces != query.id]
            if not others or others[-1].id != query.id:
                raise Declined("conflict", "Only your own last message can be edited.")
            if others[-1].modality != "text":
                raise Declined("conflict", "A photo or voice message cannot be edited.")
        return PendingReply(id=id)

    async def original(self, being: Being, id: str | None) -> StoredMessage | None:
        """Return what an edit of `id` replaces: if `id` is an edit that failed, its original."""
        message = await self.transcript.find(being, id) if id else None
        if message is None or message.deleted:
            return None
        return await self.original(being, message.replaces) or message

    async def begin(
        self, conversation: Conversation, edit: TurnReceived, original: StoredMessage, now: datetime
    ) -> Outcome:
        """Delete earlier tries at this edit, and the original too if it has no reply to keep."""
        being = edit.being
        reply = await self.transcript.reply_to(being, original)
        theirs = await self._their_latest(being, conversation)
        doomed = [each for each in theirs if each.replaces == original.id and each.id != edit.id]
        if reply is None:
            doomed.append(original)
        outcome = Outcome(turn_taking.start_timing(conversation, now))
        if doomed:
            removal = await self.provenance.of_deleting(being, doomed, list_related=False)
            outcome = removal.redact(outcome.conversation)
        if reply is None:
            return outcome
        editing = revisions.begin_edit(outcome.conversation, original, reply, edit.id)
        return outcome._replace(conversation=editing)

    async def finish(
        self, conversation: Conversation, redo: Redo, event: TurnReplied, now: datetime
    ) -> Outcome:
        """Store her new reply, and delete what it replaces in the same commit."""
        removal = await self._replaced_by(event.being, redo)
        # A redaction voids every try so far, but this one has seen nothing of what is deleted.
        redacted = removal.redact(conversation.but(attempts=conversation.attempts - 1))
        still_open = redacted.conversation.but(
            attempts=conversation.attempts, open=conversation.open, redo=redo
        )
        return redacted.followed_by(turn_taking.answer(still_open, event, now))

    async def _replaced_by(self, being: Being, redo: Redo) -> Removal:
        """Return the removal of her old reply and, for an edit, of the old message."""
        removal = Removal(changed=[], facts=[], related=[], since=redo.from_seq)
        reply = await self.transcript.find(being, redo.undoes.id) if redo.undoes else None
        if original := await self.original(being, redo.original):
            removal = await self.provenance.of_deleting(being, [original], list_related=False)
            reply = reply or await self.transcript.reply_to(being, original)
        # A reply that also answers other messages stays, unless they are being answered again.
        if reply and (redo.undoes or reply.reply_to == (redo.original,)):
            others = [each for each in removal.changed if each.id != reply.id]
            return removal._replace(
                changed=[*others, revisions.tombstone(reply).but(reply_to=())],
                reworded=removal.reworded and not redo.undoes,
            )
        return removal

    async def _their_latest(self, being: Being, conversation: Conversation) -> list[StoredMessage]:
        after = max(conversation.seq - _LOOK_BACK, 0)
        latest = await self.transcript.latest(being, conversation, after)
        return [each for each in latest if each.role == "user" and not each.deleted]
