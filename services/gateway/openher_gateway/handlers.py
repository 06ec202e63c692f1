"""What other services ask of the gateway."""

from openher_contracts.bus.commands import Notices, Safeguard
from openher_contracts.bus.queries import ReadProfile
from openher_contracts.profile import Profile
from openher_gateway.safety.screen import Screen
from openher_gateway.users.profiles import Profiles


class GatewayHandlers:
    def __init__(self, profiles: Profiles, screen: Screen) -> None:
        self._profiles = profiles
        self._screen = screen

    async def read_profile(self, query: ReadProfile) -> Profile:
        return await self._profiles.for_outreach(query.being.user)

    async def safeguard(self, command: Safeguard) -> Notices:
        being = command.being
        stored = await self._profiles.read(being.user)
        if "minor" in command.cues:
            await self._profiles.change(being.user, Profile(adult=False))
        elif "maybe_minor" in command.cues:
            await self._profiles.raise_age_question(being.user, command.epoch, command.id)
        language = stored.language(command.language)
        timezone = stored.profile.timezone
        return Notices(
            notices=await self._screen.notices(being, command.id, command.cues, language, timezone)
        )
