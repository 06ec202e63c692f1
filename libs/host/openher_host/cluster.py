"""Which services are running on an operator's own NATS."""

from contextlib import suppress

from openher_contracts.services import SERVICES
from openher_runtime.bus import connect_bus
from openher_runtime.errors import Unavailable
from openher_runtime.settings import Settings


async def running_services(settings: Settings) -> list[str]:
    """Return the names of those that answer, even if the settings here switch them off."""
    found: list[str] = []
    if settings.nats_url:
        async with connect_bus(settings.nats_url.get_secret_value(), settings, patience=3) as bus:
            for name in SERVICES:
                with suppress(Unavailable):
                    await bus.ping(name)
                    found.append(name)
    return found
