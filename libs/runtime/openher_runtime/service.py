"""What a service is handed when it starts. It passes each of its classes only what that uses."""

from dataclasses import dataclass

from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Unavailable
from openher_runtime.owners import DataOwners
from openher_runtime.personas import PersonaCatalog
from openher_runtime.settings import Settings
from openher_runtime.store import Store


@dataclass(frozen=True, slots=True)
class Runtime:
    settings: Settings
    bus: Bus
    store: Store
    clock: Clock
    personas: PersonaCatalog

    @property
    def owners(self) -> DataOwners:
        return DataOwners(self.bus, self.store, self.clock, self.settings.services_off)

    async def check(self) -> None:
        """Raise `Unavailable` unless both the bus and the store can be used."""
        if not self.bus.connected:
            raise Unavailable("the bus is not connected")
        await self.store.ping()
