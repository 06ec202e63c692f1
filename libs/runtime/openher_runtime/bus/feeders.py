"""Fetches messages for FastStream's subscribers, which do all the rest.

FastStream's own loops (0.7) fall short in three ways. They wait for a whole batch or else buffer
ahead, and a buffered event gets no ack renewal and is out of other replicas' reach. Their workers
take one message a round of the event loop, too few under load. And they stay subscribed while they
stop, dropping the requests that come meanwhile.
"""

import asyncio
import json
from contextlib import suppress
from typing import Any

import nats.errors
import structlog
from faststream.nats.subscriber.usecases import LogicSubscriber
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from openher_runtime.bus.topology import Consumer

_CREDIT_SECONDS = 2.0  # a pull that is lost with its server is made again this soon

log = structlog.get_logger()


class Feeder:
    """Hands a subscriber its messages, each in a task of its own, and at most `limit` at once."""

    def __init__(self, client: Client, subscriber: LogicSubscriber[Any], limit: int) -> None:
        self._client = client
        self._subscriber = subscriber
        self._limit = limit
        self._working: dict[asyncio.Task[None], Msg] = {}
        self._subscription: Subscription | None = None

    async def start(self) -> None:
        self._subscriber.subscription = self  # a subscriber that has one makes none of its own
        await self._subscriber.start()
        self._subscription = await self._subscribe()

    async def unsubscribe(self) -> None:
        """Take no more messages, except those that are already on their way."""
        subscription = self._subscription
        self._subscription = None
        if subscription:
            with suppress(nats.errors.Error, TimeoutError):
                await asyncio.wait_for(subscription.drain(), 1)  # type: ignore[no-untyped-call]

    async def drain(self, seconds: float) -> list[Msg]:
        """Unsubscribe, and give the handlers `seconds` to finish. Return what was unfinished."""
        await self.unsubscribe()
        if self._working:
            await asyncio.wait(self._working, timeout=seconds)
        unfinished = dict(self._working)
        for task in unfinished:
            task.cancel()
        if unfinished:
            await asyncio.wait(unfinished, timeout=1)
        return [*unfinished.values()]

    async def _subscribe(self) -> Subscription:
        raise NotImplementedError

    def _hand_over(self, message: Msg) -> None:
        task = asyncio.create_task(self._process(message))
        self._working[task] = message
        task.add_done_callback(self._finished)

    async def _process(self, message: Msg) -> None:
        try:
            await self._subscriber.process_message(message)
        except Exception as error:  # nobody awaits this task
            log.warning("delivery interrupted", subject=message.subject, exc_info=error)

    def _finished(self, task: asyncio.Task[None]) -> None:
        del self._working[task]


class SubjectFeeder(Feeder):
    """Feeds requests or broadcasts from a plain subject."""

    def __init__(
        self, client: Client, subscriber: LogicSubscriber[Any], limit: int, queue: str
    ) -> None:
        super().__init__(client, subscriber, limit)
        self._queue = queue

    async def _subscribe(self) -> Subscription:
        subject = self._subscriber.subject.broker_address
        return await self._client.subscribe(subject, self._queue, self._receive)

    async def _receive(self, message: Msg) -> None:
        while len(self._working) >= self._limit:
            await asyncio.wait(self._working, return_when=asyncio.FIRST_COMPLETED)
        self._hand_over(message)


class ConsumerFeeder(Feeder):
    """Feeds events from a durable consumer. The server gets credit for as many as have room."""

    def __init__(
        self, client: Client, subscriber: LogicSubscriber[Any], limit: int, consumer: Consumer
    ) -> None:
        super().__init__(client, subscriber, limit)
        self._pull_subject = f"$JS.API.CONSUMER.MSG.NEXT.{consumer.stream}.{consumer.name}"
        self._credit = 0
        self._needs_credit = asyncio.Event()
        self._pulling: asyncio.Task[None] | None = None

    async def unsubscribe(self) -> None:
        if self._pulling:
            self._pulling.cancel()
        await super().unsubscribe()

    async def drain(self, seconds: float) -> list[Msg]:
        """What was unfinished is also handed back at once, for another replica."""
        unfinished = await super().drain(seconds)
        with suppress(nats.errors.Error):
            for message in unfinished:
                await message.nak()
        return unfinished

    async def _subscribe(self) -> Subscription:
        inbox = await self._client.subscribe(self._client.new_inbox(), cb=self._receive)
        self._pulling = asyncio.create_task(self._pull(inbox.subject))
        return inbox

    async def _pull(self, inbox: str) -> None:
        while True:
            self._needs_credit.clear()
            self._credit = max(self._limit - len(self._working), 0)
            if self._credit and self._client.is_connected:
                pull = json.dumps({"batch": self._credit, "expires": int(_CREDIT_SECONDS * 1e9)})
                with suppress(nats.errors.Error):
                    await self._client.publish(self._pull_subject, pull.encode(), inbox)
            with suppress(TimeoutError):
                async with asyncio.timeout(_CREDIT_SECONDS):
                    await self._needs_credit.wait()

    async def _receive(self, message: Msg) -> None:
        if message.reply:  # anything else only says that a pull has ended
            self._hand_over(message)
            self._credit -= 1
            self._check_credit()

    def _finished(self, task: asyncio.Task[None]) -> None:
        super()._finished(task)
        self._check_credit()

    def _check_credit(self) -> None:
        if self._credit <= 0 and len(self._working) < self._limit:
            self._needs_credit.set()
