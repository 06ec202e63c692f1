"""Erases one of a user's beings, or all that is kept of the user."""

import asyncio

from openher_contracts.base import Being
from openher_contracts.bus.commands import StartOver
from openher_contracts.memories import EverOSOutcome, Forgotten
from openher_gateway.users.profiles import Profiles
from openher_runtime.bus import Bus
from openher_runtime.personas import PersonaCatalog

_WORST_FIRST: list[EverOSOutcome] = ["unreachable, not erased", "pending", "erased", "not used"]


class Eraser:
    """Memory carries out each `StartOver`, and passes it on to the other owners of data."""

    def __init__(self, bus: Bus, personas: PersonaCatalog, profiles: Profiles) -> None:
        self._bus = bus
        self._personas = personas
        self._profiles = profiles

    async def start_over(self, being: Being) -> Forgotten:
        stored = await self._profiles.begin_epoch(being.user)
        return await self._bus.request(StartOver(being=being, epoch=stored.epoch))

    async def erase_user(self, user: str) -> Forgotten:
        """Erase all that they sent before this call. Report the worst outcome at EverOS."""
        stored = await self._profiles.begin_epoch(user, even_if_damaged=True)
        # Every persona is included, since a damaged profile may have lost some that it listed.
        personas = stored.met.union(await self._personas.all(user))
        commands = [
            StartOver(
                being=Being(user=user, persona=persona),
                epoch=stored.epoch if persona in stored.met else None,
            )
            for persona in personas
        ]
        results = await asyncio.gather(*map(self._bus.request, commands))
        await self._profiles.erase(user, stored.epoch)  # last, since a retry needs its `met`
        outcomes = [result.everos for result in results]
        return Forgotten(everos=min(outcomes, key=_WORST_FIRST.index, default="not used"))
