"""What other services ask of the gateway."""

from openher_contracts.bus.commands import GiveHelpline
from openher_contracts.bus.queries import ReadProfile
from openher_contracts.notices import Notice
from openher_contracts.profile import Profile
from openher_gateway.safety.screen import Screen
from openher_gateway.users.profiles import Profiles


class GatewayHandlers:
    def __init__(self, profiles: Profiles, screen: Screen) -> None:
        self._profiles = profiles
        self._screen = screen

    async def read_profile(self, query: ReadProfile) -> Profile:
        return await self._profiles.for_outreach(query.being.user)

    async def give_helpline(self, command: GiveHelpline) -> Notice:
        return await self._screen.give_helpline(
            command.being, command.id, command.language, command.timezone
        )
