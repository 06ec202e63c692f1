"""Exports all that is kept of a user, as one JSON document of any size."""

import base64
from collections.abc import Iterator, Sized
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from pydantic_core import to_json

from openher_contracts.base import Being
from openher_contracts.bus.queries import ExportMessages, ReadFile
from openher_gateway.history import History, Pages
from openher_gateway.users.profiles import Profiles
from openher_runtime.bus import Bus
from openher_runtime.errors import Declined
from openher_runtime.owners import DataOwners
from openher_runtime.personas import PersonaCatalog

_MAX_BYTES_IN_MEMORY = 16 * 2**20


class _JsonWriter:
    """Writes the members of a JSON object or list a few at a time, so that it need not fit."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._is_empty = True

    def add(self, members: Sized) -> None:
        """Add a dict's items to an object, or a list's to a list."""
        if members:
            self._write_member(to_json(members)[1:-1])

    @contextmanager
    def nested(self, key: str, brackets: bytes = b"{}") -> Iterator["_JsonWriter"]:
        """Add `key` to an object. The block writes the members of its value."""
        self._write_member(to_json(key) + b":" + brackets[:1])
        yield _JsonWriter(self._file)
        self._file.write(brackets[1:])

    def _write_member(self, data: bytes) -> None:
        if not self._is_empty:
            self._file.write(b",")
        self._file.write(data)
        self._is_empty = False


class Exporter:
    def __init__(
        self,
        bus: Bus,
        personas: PersonaCatalog,
        owners: DataOwners,
        profiles: Profiles,
        history: History,
    ) -> None:
        self._bus = bus
        self._personas = personas
        self._owners = owners
        self._profiles = profiles
        self._history = history

    async def export(self, user: str) -> IO[bytes]:
        """Return a temporary file, which the caller must close.

        It is whole before any of it is sent, so a failure is an error and never half a file.
        """
        with ExitStack() as on_failure:
            file = on_failure.enter_context(SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY))
            file.write(b"{")
            await self._write_user(_JsonWriter(file), user)
            file.write(b"}")
            file.seek(0)
            on_failure.pop_all()
        return file

    async def _write_user(self, writer: _JsonWriter, user: str) -> None:
        stored = await self._profiles.read(user)
        writer.add({"format": 1, "profile": stored.profile, "writes": stored.writes})
        with writer.nested("beings") as beings:
            for being in await self._beings_of(user):
                with beings.nested(being.persona) as one_being:
                    await self._write_being(one_being, being)

    async def _beings_of(self, user: str) -> list[Being]:
        """Return those that the profile lists, and any other that has messages."""
        beings = await self._profiles.beings_met(user)
        for persona in await self._personas.all(user):
            being = Being(user=user, persona=persona)
            if being not in beings and (await self._history.status(being)).seq:
                beings.append(being)
        return beings

    async def _write_being(self, writer: _JsonWriter, being: Being) -> None:
        with writer.nested("messages", b"[]") as messages:
            file_ids = await self._write_messages(messages, being)
        with writer.nested("files") as files:
            for id in file_ids:
                await self._write_file(files, being, id)
        writer.add(await self._owners.export(being))
        has_persona = being.persona in await self._personas.all(being.user)
        writer.add({"state": await self._history.state(being) if has_persona else None})

    async def _write_messages(self, writer: _JsonWriter, being: Being) -> list[str]:
        """Write every message, and return the ids of those that have a file."""
        file_ids = []
        async for page in Pages(self._bus, ExportMessages(being=being, after=0)):
            writer.add(page.messages)
            for message in page.messages:
                if message.media and message.media.status == "ready":
                    file_ids.append(message.id)
        return file_ids

    async def _write_file(self, writer: _JsonWriter, being: Being, id: str) -> None:
        try:
            file = await self._bus.request(ReadFile(being=being, id=id))
        except Declined:  # it was deleted after its message was read
            return
        writer.add({id: dict(file, data=base64.b64encode(file.data))})
