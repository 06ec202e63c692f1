"""Starts a router's subscribers on a real server, each with its middleware, and stops them."""

import asyncio
from functools import partial
from typing import Any

from faststream.nats import NatsBroker

from openher_runtime.bus import middleware
from openher_runtime.bus.feeders import ConsumerFeeder, Feeder, SubjectFeeder
from openher_runtime.bus.router import REPLICAS, EventRoute, Route, Router
from openher_runtime.bus.streams import Streams
from openher_runtime.bus.topology import Consumer

_AROUND_REQUESTS = [middleware.TraceRequest, middleware.SendHeartbeats, middleware.Chunk]
_REQUESTS_AT_ONCE = 512  # of each kind, so that slow ones hold up no others
_REQUEST_DRAIN_SECONDS = 2


class Subscribers:
    def __init__(self, broker: NatsBroker, streams: Streams) -> None:
        self._broker = broker
        self._streams = streams
        self._consumers: list[Feeder] = []
        self._subjects: list[Feeder] = []

    async def start(self, router: Router) -> None:
        """Requests are answered first, since the events that were waiting may need them."""
        for route in router.requests:
            await self._start_subject(route, _AROUND_REQUESTS, queue=REPLICAS)
        for route in router.broadcasts:
            await self._start_subject(route, [], queue="")
        for route in router.events:
            await self._start_events(router.service, route)

    async def drain(self, seconds: float) -> None:
        """Finish the events in hand, and then the requests, which those events may still need."""
        await _drain_all(self._consumers, seconds)
        await _drain_all(self._subjects, _REQUEST_DRAIN_SECONDS)

    async def _start_events(self, service: str, route: EventRoute) -> None:
        streams = self._streams
        middlewares: list[Any] = [  # the outermost first
            partial(middleware.TraceEvent, service=service, kind=route.kind),
            middleware.RenewAck,
            partial(middleware.Retry, streams=streams, service=service, give_up=route.give_up),
        ]
        if route.ordered:
            progress = middleware.Progress()
            middlewares.append(partial(middleware.KeepOrder, streams=streams, progress=progress))
        self._broker.include_router(route.router, middlewares=middlewares)

        consumer = Consumer(service, route.kind)
        feeder = ConsumerFeeder(self._broker.connection, route.subscriber, route.at_once, consumer)
        await feeder.start()
        self._consumers.append(feeder)

    async def _start_subject(self, route: Route, middlewares: list[Any], queue: str) -> None:
        self._broker.include_router(route.router, middlewares=middlewares)
        feeder = SubjectFeeder(self._broker.connection, route.subscriber, _REQUESTS_AT_ONCE, queue)
        await feeder.start()
        self._subjects.append(feeder)


async def _drain_all(feeders: list[Feeder], seconds: float) -> None:
    draining = [feeder.drain(seconds) for feeder in feeders]
    feeders.clear()
    await asyncio.gather(*draining)
