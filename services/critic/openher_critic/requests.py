"""What the critic asks of memory about a message."""

from contextlib import suppress

from openher_contracts.bus.events import TurnReceived
from openher_contracts.bus.queries import Background, FindReply, ReadBackground
from openher_runtime.bus import Bus
from openher_runtime.errors import Declined, Unavailable


async def read_background(bus: Bus, event: TurnReceived) -> Background:
    query = ReadBackground(being=event.being, id=event.id, is_edit=bool(event.replaces))
    return await bus.request(query)


async def is_removed(bus: Bus, event: TurnReceived) -> bool:
    """Whether a message that has had its reading was since deleted, or the user started over."""
    try:
        with suppress(Unavailable):
            await bus.request(FindReply(being=event.being, id=event.id))
    except Declined:
        return True
    return not (await read_background(bus, event)).perceived
