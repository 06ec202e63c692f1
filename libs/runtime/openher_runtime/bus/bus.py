"""All that a service does with NATS."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import nats.errors
import structlog
from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.aio.msg import Msg

from openher_contracts.base import Being, Contract
from openher_contracts.being_events import BeingEvent
from openher_contracts.bus.events import Event
from openher_contracts.bus.requests import Answer, Request
from openher_contracts.frames import ServerFrame
from openher_runtime.bus import retention, topology
from openher_runtime.bus.chunking import packed, unpacked
from openher_runtime.bus.delivery import Delivery, Handler
from openher_runtime.bus.durability import SyncedJetStream
from openher_runtime.bus.heartbeat import expect_heartbeats, send_heartbeats
from openher_runtime.bus.ordering import Sequencer
from openher_runtime.bus.puller import Puller, attend
from openher_runtime.errors import Declined, Unavailable, UnreadableState
from openher_runtime.logs import describe
from openher_runtime.tracing import span, trace_headers

E = TypeVar("E", bound=Event)
Q = TypeVar("Q", bound=Request[Any])

Listener = Callable[[bytes | None], None]

_TIMEOUT = 5.0
_WORKERS, _QUERIES = 128, 2048

log = structlog.get_logger()


class Bus:
    def __init__(
        self,
        broker: NatsBroker,
        client: Client,
        declare: Callable[[], Awaitable[None]],
        store_dir: Path | None = None,
    ) -> None:
        self._broker = broker
        self.client = client
        self.jetstream = (
            SyncedJetStream(client, store_dir, _TIMEOUT)
            if store_dir
            else client.jetstream(timeout=_TIMEOUT)
        )
        self.retention = retention.Retention(self.jetstream, declare)
        self.reconnected = asyncio.Event()
        self._listeners: set[Listener] = set()
        self._pullers: list[Puller] = []
        self._subscribers: list[Any] = []
        self._answering: set[asyncio.Task[None]] = set()

    @property
    def connected(self) -> bool:
        return self.client.is_connected

    def is_behind(self, by: int = 0) -> bool:
        """Whether more steps of turns than that waited for a replica, as of a second ago.

        A stream that is half full counts too: the turns under way need the rest to finish.
        """
        waiting = sum(each.waiting for each in self.retention.queues[topology.TURNS])
        return waiting > by or any(self.retention.half_full.values())

    async def present(self, service: str) -> None:
        """Answer pings for a service that has started."""

        async def respond(message: Msg) -> None:
            await message.respond(b"")

        await self.client.subscribe(f"ask.{service}.ping", "openher", respond)

    async def ping(self, service: str) -> None:
        await self._request(f"{service}.ping", b"")

    def note_reconnection(self) -> None:
        """Live frames and announcements may have been missed."""
        self.reconnected.set()
        for hear in self._listeners:
            hear(None)

    async def publish(self, event: Event, *, once: str | None = None) -> None:
        """Return when the event is stored. Events that share a `once` are stored as one."""
        await self._store(event.kind, event.subject, event, once and f"{event.subject}.{once}")

    async def publish_being_events(self, *events: BeingEvent) -> None:
        """Tell other systems."""
        await asyncio.gather(*(self._store(each.type, each.type, each, each.id) for each in events))

    async def _store(self, kind: str, subject: str, event: Contract, id: str | None) -> None:
        headers = trace_headers() | ({"Nats-Msg-Id": id} if id else {})
        try:
            await self.jetstream.publish(subject, event.model_dump_json().encode(), headers=headers)
        except (nats.errors.Error, TimeoutError) as error:
            raise Unavailable(f"the bus did not take {kind} ({describe(error)})") from None

    async def on(
        self,
        service: str,
        event: type[E],
        handle: Handler[E],
        *,
        give_up: Handler[E] | None = None,
        ordered: bool = False,
        at_once: int = _WORKERS,
    ) -> None:
        """Handle events concurrently, at least once. `give_up` runs after the last retry."""
        sequencer = Sequencer(self.jetstream) if ordered else None
        delivery = Delivery(service, event, handle, give_up, self.jetstream, sequencer)
        stream, consumer = topology.stream_of(event), topology.consumer_name(service, event)
        puller = Puller(self.client, stream, consumer, delivery, at_once)
        await puller.start()
        self._pullers.append(puller)

    async def request(self, query: Request[Answer]) -> Answer:
        reply = await self._request(query.kind, query.model_dump_json().encode(), query.seconds)
        return cast(Answer, query.answer.model_validate_json(reply))

    async def _request(self, kind: str, data: bytes, seconds: float = _TIMEOUT) -> bytes:
        service = kind.partition(".")[0]
        watching = expect_heartbeats(self.client) if seconds > _TIMEOUT else nullcontext(None)
        try:
            async with watching as heartbeat, packed(self.client, data) as (payload, headers):
                headers = trace_headers() | (heartbeat or {}) | (headers or {}) or None
                reply = await self.client.request(f"ask.{kind}", payload, seconds, headers=headers)
            data = await unpacked(self.client, reply)
        except (nats.errors.Error, TimeoutError):
            raise Unavailable(f"the {service} service did not answer") from None
        match (reply.headers or {}).get("Error"):
            case None:
                return data
            case "failed":
                raise Unavailable(f"the {service} service could not read or save its state")
            case "unreadable":
                raise UnreadableState(f"the {service} service could not read its state")
            case code:
                raise Declined(code, data.decode())

    async def answer(self, query: type[Q], handle: Callable[[Q], Awaitable[Any]]) -> None:
        async def respond(message: Msg) -> None:
            traced = "traceparent" in (message.headers or {})
            with span(f"ask {query.kind}", message.headers) if traced else nullcontext():
                async with send_heartbeats(self.client, message):
                    await attempt(message)

        async def attempt(message: Msg) -> None:
            reply = partial(self.client.publish, message.reply)
            try:
                answer = await handle(
                    query.model_validate_json(await unpacked(self.client, message))
                )
            except Declined as declined:
                return await reply(str(declined).encode(), headers={"Error": declined.code})
            except Exception as error:
                log.warning("query failed", query=query.kind, exc_info=error)
                unreadable = isinstance(error, UnreadableState)
                return await reply(headers={"Error": "unreadable" if unreadable else "failed"})
            async with packed(self.client, answer.model_dump_json().encode()) as (payload, headers):
                await reply(payload, headers=headers)

        await self._consume(respond, subject=f"ask.{query.kind}", queue="openher")

    async def purge_events(self, being: Being, doomed: Callable[[Event], bool]) -> None:
        await retention.purge_events(self.jetstream, being, doomed)

    async def broadcast(self, topic: str, text: str) -> None:
        """To every replica that is listening. At most once."""
        await self.client.publish(f"all.{topic}", text.encode())

    async def on_announcement(self, topic: str, handle: Callable[[str], Awaitable[None]]) -> None:
        await self._consume(lambda message: handle(message.data.decode()), subject=f"all.{topic}")

    async def send_frames(self, being: Being, *frames: ServerFrame) -> None:
        """Send frames to the being's open sockets, on whichever gateway. At most once."""
        for frame in frames:
            await self.client.publish(f"live.{being.key}", frame.model_dump_json().encode())

    @asynccontextmanager
    async def listen(self, being: Being, hear: Listener) -> AsyncIterator[None]:
        """`hear` gets each live frame, and `None` when some may have been missed."""

        async def receive(message: Msg) -> None:
            hear(message.data)

        subscription = await self.client.subscribe(f"live.{being.key}", cb=receive)
        self._listeners.add(hear)
        try:
            yield
        finally:
            self._listeners.discard(hear)
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()

    async def drain(self, seconds: float) -> None:
        """Finish the events in hand, and then the queries, which those events may still need."""
        pullers, self._pullers = self._pullers, []
        await asyncio.gather(*(puller.drain(seconds) for puller in pullers))
        subscribers, self._subscribers = self._subscribers, []
        await asyncio.gather(*map(_retire, subscribers))
        if self._answering:
            for task in (await asyncio.wait(self._answering, timeout=2))[1]:
                task.cancel()

    async def _consume(self, handle: Callable[[Msg], Awaitable[None]], **options: Any) -> None:
        async def raw(message: Any) -> Any:
            return message.raw_message

        async def start(message: Msg) -> None:
            """FastStream's own workers take one message a round of the loop, too few under load."""
            while len(self._answering) >= _QUERIES:
                await asyncio.wait(self._answering, return_when=asyncio.FIRST_COMPLETED)
            self._answering.add(task := asyncio.create_task(attend(handle, message)))
            task.add_done_callback(self._answering.discard)

        subscriber = self._broker.subscriber(**options, no_reply=True, decoder=raw)
        subscriber(start)
        await subscriber.start()
        self._subscribers.append(subscriber)


async def _retire(subscriber: Any) -> None:
    """FastStream would stay subscribed while it stops, and drop the queries that came meanwhile."""
    subscription, subscriber.subscription = subscriber.subscription, None
    with suppress(nats.errors.Error, TimeoutError):
        await asyncio.wait_for(subscription.drain(), 1)
    await subscriber.stop()
