"""Stores and serves the files of voice messages and photos. A file goes by its message's id.

A removal may overtake a file that is being stored. So each command stores first, then looks at
the conversation, and deletes a file that no longer belongs.
"""

from dataclasses import dataclass

from openher_contracts.bus.commands import AttachFile, StoreUpload
from openher_contracts.bus.queries import ReadFile
from openher_contracts.bus.requests import Done
from openher_contracts.frames import MediaReady
from openher_contracts.media import File
from openher_contracts.messages import Media
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.handlers.commit import Committer
from openher_runtime.errors import Declined
from openher_runtime.files import FileStore, QuotaExceeded

_NO_ROOM = "This conversation's files have reached 500 MB. Delete some."


@dataclass(frozen=True, slots=True)
class MediaHandlers:
    transcript: Transcript
    files: FileStore
    committer: Committer

    async def read_file(self, query: ReadFile) -> File:
        message = await self.transcript.find(query.being, query.id)
        if message and message.media and (file := await self.files.get(query.being, query.id)):
            return file
        raise Declined("not_found", "That message has no file.")

    async def store_upload(self, command: StoreUpload) -> Done:
        """Store the user's file, ahead of its message. A stored message keeps its first file."""
        being = command.being
        is_stored = await self.transcript.find(being, command.id) is not None
        conversation = await self.transcript.conversation(being)
        if is_stored or conversation.is_void(command.epoch):
            return Done()
        try:
            await self.files.put(
                being, command.id, command.file, generation=conversation.generation
            )
        except QuotaExceeded:
            raise Declined("too_large", _NO_ROOM) from None
        if (await self.transcript.conversation(being)).is_void(command.epoch):
            await self.files.delete(being, [command.id])
        return Done()

    async def attach_file(self, command: AttachFile) -> Done:
        """Store her file after its message, and tell the user that it is ready or has failed."""
        being = command.being
        media = Media(status="ready" if await self._store(command) else "failed", synthetic=True)
        has_message = False

        async def decide(conversation: Conversation) -> Outcome:
            nonlocal has_message
            message = await self.transcript.find(being, command.id)
            if message is None or message.media is None:
                has_message = False
                return Outcome(conversation)
            has_message = True
            ready = MediaReady(id=command.id, media=media)
            return Outcome(conversation, [message.but(media=media)], frames=[ready])

        await self.committer.commit_and_send(being, decide)
        if not has_message:
            await self.files.delete(being, [command.id])
        return Done()

    async def _store(self, command: AttachFile) -> bool:
        """Store her file, and return whether there was one, and room for it."""
        being = command.being
        if command.file is None:
            await self.files.delete(being, [command.id])
            return False
        generation = (await self.transcript.conversation(being)).generation
        try:
            await self.files.put(being, command.id, command.file, generation=generation)
        except QuotaExceeded:
            return False
        return True
