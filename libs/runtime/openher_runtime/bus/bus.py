"""What a service sends over NATS: events, being events, requests, broadcasts and live frames."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import cast

import nats.errors
from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.aio.msg import Msg

from openher_contracts.base import Being, Contract
from openher_contracts.being_events import BeingEvent
from openher_contracts.bus.broadcasts import Broadcast
from openher_contracts.bus.events import Event
from openher_contracts.bus.requests import Answer, Request
from openher_contracts.frames import ServerFrame
from openher_runtime.bus.chunking import receive_chunks, send_in_chunks
from openher_runtime.bus.heartbeat import expect_heartbeats
from openher_runtime.bus.replies import raise_if_error
from openher_runtime.bus.retention import Retention
from openher_runtime.bus.router import Router
from openher_runtime.bus.streams import Streams
from openher_runtime.bus.subscribers import Subscribers
from openher_runtime.bus.subscriptions import subscribed
from openher_runtime.errors import Unavailable
from openher_runtime.tracing import trace_headers

Listener = Callable[[bytes | None], None]


class Bus:
    def __init__(self, broker: NatsBroker, streams: Streams, retention: Retention) -> None:
        self.streams = streams
        self.retention = retention
        self.reconnected = asyncio.Event()  # set whenever broadcasts may have been missed
        self._broker = broker
        self._subscribers = Subscribers(broker, streams)
        self._listeners: set[Listener] = set()

    # Receiving

    async def serve(self, router: Router) -> None:
        """Start a service's handlers. They run until `drain`."""
        await self._subscribers.start(router)

    async def drain(self, seconds: float) -> None:
        """Stop all handlers, giving the events in hand `seconds` to finish."""
        await self._subscribers.drain(seconds)

    # Events

    async def publish(self, event: Event, *, once: str | None = None) -> None:
        """Store an event for the services that hear it.

        Those that share a `once` within two minutes, which is NATS's window, are stored as one.
        """
        id = f"{event.subject}.{once}" if once else None
        await self._append(event.kind, event.subject, event, id)

    async def publish_being_events(self, *events: BeingEvent) -> None:
        """Publish CloudEvents on `being.>` for outside subscribers."""
        await asyncio.gather(
            *(self._append(each.type, each.type, each, each.id) for each in events)
        )

    async def _append(self, kind: str, subject: str, event: Contract, id: str | None) -> None:
        headers = trace_headers()
        if id:
            headers["Nats-Msg-Id"] = id
        try:
            await self.streams.append(subject, event.model_dump_json().encode(), headers)
        except (nats.errors.Error, TimeoutError) as error:
            raise Unavailable(f"the bus did not take {kind} ({type(error).__name__})") from None

    async def purge_events(self, being: Being, is_void: Callable[[Event], bool]) -> None:
        """Overwrite a being's void events, handled or not, and its void dead letters."""
        await self.retention.purge_events(being, is_void)

    def is_behind(self, by: int = 0) -> bool:
        """Whether more than `by` steps of turns waited for a replica, as of a second ago."""
        return self.retention.is_behind(by)

    # Requests

    async def request(self, request: Request[Answer], *, to: str = "") -> Answer:
        """Send a query or a command, and return its answer. Raises `Declined` or `Unavailable`.

        `to` names the service, for a request that several answer.
        """
        kind = request.kind.format(service=to)
        reply = await self._request(kind, request.model_dump_json().encode(), request.seconds)
        return cast(Answer, request.answer.model_validate_json(reply))

    async def ping(self, service: str) -> None:
        """Raise `Unavailable` unless a replica of the service is running."""
        await self._request(f"{service}.ping", b"", Request.seconds)

    async def _request(self, kind: str, data: bytes, seconds: float) -> bytes:
        service = kind.partition(".")[0]
        heartbeats: AbstractAsyncContextManager[dict[str, str]] = nullcontext({})
        if seconds > Request.seconds:
            heartbeats = expect_heartbeats(self.client)
        try:
            async with (
                heartbeats as for_heartbeats,
                send_in_chunks(self.client, data) as (body, for_chunks),
            ):
                headers = trace_headers() | for_heartbeats | for_chunks
                reply = await self._broker.request(body, f"ask.{kind}", headers, timeout=seconds)
            body = await receive_chunks(self.client, reply.body, reply.headers)
        except (nats.errors.Error, TimeoutError):
            raise Unavailable(f"the {service} service did not answer") from None
        raise_if_error(service, reply.headers, body)
        return body

    # Broadcasts and live frames, which are not stored

    async def broadcast(self, broadcast: Broadcast) -> None:
        """Send a broadcast to every replica that is running."""
        await self._broker.publish(broadcast.key.encode(), f"all.{broadcast.kind}")

    async def send_frames(self, being: Being, *frames: ServerFrame) -> None:
        """Send frames to the being's open sockets, on whichever gateway. At most once."""
        for frame in frames:
            await self.client.publish(f"live.{being.key}", frame.model_dump_json().encode())

    @asynccontextmanager
    async def receive_frames(self, being: Being, listener: Listener) -> AsyncIterator[None]:
        """Call `listener` with each live frame, and with `None` when some may have been missed.

        Frames bypass FastStream, which would need a subscriber for each socket, and would add
        headers that are longer than most frames.
        """

        async def receive(message: Msg) -> None:
            listener(message.data)

        async with subscribed(self.client, f"live.{being.key}", receive):
            self._listeners.add(listener)
            try:
                yield
            finally:
                self._listeners.discard(listener)

    # The connection

    @property
    def client(self) -> Client:
        return self._broker.connection

    @property
    def connected(self) -> bool:
        return self.client.is_connected

    def note_reconnection(self) -> None:
        """Tell those who listen that live frames and broadcasts may have been missed."""
        self.reconnected.set()
        for listener in self._listeners:
            listener(None)
