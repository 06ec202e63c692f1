"""Services on FastStream's test broker: their real handlers and store, and no server.

A publish runs each handler at once, and raises what it raises. Retries, ordering and schedules'
timing need a server, and are tested in `tests/system`.
"""

from contextlib import asynccontextmanager
from unittest.mock import Mock

from faststream.nats import NatsBroker, TestNatsBroker

from openher_contracts.frames import SERVER_FRAME
from openher_personas.catalog import FileCatalog, load_personas
from openher_runtime.bus import Bus, Router
from openher_runtime.bus.streams import Streams
from openher_runtime.clock import SimulatedClock
from openher_runtime.service import Runtime
from openher_runtime.settings import Settings, load
from openher_runtime.store import using_store
from tests.support.system import START


class MemoryJetStream:
    def __init__(self, broker):
        self._broker = broker

    async def publish(self, subject, data, headers):
        await self._broker.publish(data, subject, headers)


class MemoryBus(Bus):
    """Also keeps all that was published in `events`, `being_events` and `frames`."""

    def __init__(self, broker):
        super().__init__(broker, Streams(MemoryJetStream(broker)), retention=None)
        broker.connection.new_inbox = Mock()  # the test broker's stand-in would be a coroutine
        self.events = []
        self.being_events = []
        self.frames = []
        self._open_sockets = []

    async def serve(self, router):
        self._broker.include_router(router)
        await self._broker.start()

    async def stand_in(self, service, *handlers):
        """Answer another service's requests. Each handler's annotation names its request."""
        router = Router(service)
        for handler in handlers:
            router.on_request(handler)
        await self.serve(router)

    def published(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def publish(self, event, **options):
        self.events.append(event)
        await super().publish(event, **options)

    async def publish_being_events(self, *events):
        self.being_events += events
        await super().publish_being_events(*events)

    async def send_frames(self, being, *frames):
        self.frames += frames
        for listener in [listener for key, listener in self._open_sockets if key == being.key]:
            for frame in frames:
                listener(SERVER_FRAME.dump_json(frame))

    @asynccontextmanager
    async def receive_frames(self, being, listener):
        self._open_sockets.append((being.key, listener))
        try:
            yield
        finally:
            self._open_sockets.remove((being.key, listener))

    async def purge_events(self, being, is_void):
        self.events = [e for e in self.events if e.being != being or not is_void(e)]

    def is_behind(self, by=0):
        return False


@asynccontextmanager
async def serverless_runtime(folder, **settings):
    """Pass it to a service's `serve`, then publish and request on its `bus`."""
    settings = load(Settings, data_dir=folder, **{"ai_notices": False} | settings)
    personas = FileCatalog(load_personas(settings))
    broker = NatsBroker(apply_types=False, logger=None)
    async with TestNatsBroker(broker, connect_only=False), using_store(settings) as store:
        yield Runtime(settings, MemoryBus(broker), store, SimulatedClock(START), personas)
