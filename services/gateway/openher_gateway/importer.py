"""Imports past messages into a conversation."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from openher_contracts.base import Being
from openher_contracts.bus.commands import ImportHistory
from openher_contracts.memories import Imported, PastMessage
from openher_gateway.admission import Admission
from openher_gateway.problems import Problem
from openher_gateway.sillytavern.chat_file import read_chat
from openher_gateway.users.profiles import Profiles
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.personas import PersonaCatalog


class Importer:
    def __init__(
        self,
        bus: Bus,
        clock: Clock,
        personas: PersonaCatalog,
        profiles: Profiles,
        admission: Admission,
    ) -> None:
        self._bus = bus
        self._clock = clock
        self._personas = personas
        self._profiles = profiles
        self._admission = admission

    async def import_messages(self, being: Being, messages: Sequence[PastMessage]) -> Imported:
        latest = self._clock() + timedelta(days=1)
        for row, message in enumerate(messages):
            if message.at > latest:
                raise Problem("invalid", f"messages.{row}.at: it is in the future")
        epoch = await self._admission.check_allowed(being)
        return await self._bus.request(ImportHistory(being=being, messages=messages, epoch=epoch))

    async def import_sillytavern(self, being: Being, chat_file: bytes) -> Imported:
        profile = await self._profiles.get(being.user)
        persona = await self._personas.get(being)
        chat = await asyncio.to_thread(
            read_chat, chat_file, profile.timezone, her_name=persona.name, now=self._clock()
        )
        imported = await self.import_messages(being, chat.messages)
        return imported.but(left_out=chat.left_out, changed=chat.changed)
