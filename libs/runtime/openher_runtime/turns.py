"""Ends a turn that a service cannot take further."""

from openher_contracts.bus.events import TurnEvent, TurnFailed
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock

INTERNAL_FAULT = "A service could not read or save her state. The server's log names the cause."


async def fail_turn(
    bus: Bus, clock: Clock, event: TurnEvent, code: str = "internal", message: str = INTERNAL_FAULT
) -> None:
    """Publish `turn.failed`. Memory then tells the user why there is no reply."""
    await bus.publish(
        TurnFailed(being=event.being, at=clock(), turn=event.turn, code=code, message=message)
    )
