"""What a service is handed when it starts."""

from collections.abc import Mapping
from dataclasses import dataclass

from openher_contracts.bus.events import TurnEvent, TurnFailed
from openher_contracts.persona import Persona
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Unavailable
from openher_runtime.settings import Settings
from openher_runtime.store import Store

SERVICES = ("memory", "critic", "genome", "actor", "gateway", "proactive")
INTERNAL_FAULT = "A service could not read or save her state. The server's log names the cause."


@dataclass(frozen=True, slots=True)
class Runtime:
    settings: Settings
    bus: Bus
    store: Store
    clock: Clock
    personas: Mapping[str, Persona]

    async def check(self) -> None:
        """Raises `Unavailable` unless both the bus and the store can be used."""
        if not self.bus.connected:
            raise Unavailable("the bus is not connected")
        await self.store.ping()

    async def fail_turn(
        self, event: TurnEvent, code: str = "internal", message: str = INTERNAL_FAULT
    ) -> None:
        """End a turn without a reply. The user is told why, and can retry."""
        await self.bus.publish(
            TurnFailed(
                being=event.being, at=self.clock(), turn=event.turn, code=code, message=message
            )
        )
