"""NATS, through FastStream. A service sends with a `Bus`, and lists its handlers on a `Router`."""

from openher_runtime.bus.bus import Bus
from openher_runtime.bus.connection import connect_bus
from openher_runtime.bus.router import Router

__all__ = ["Bus", "Router", "connect_bus"]
