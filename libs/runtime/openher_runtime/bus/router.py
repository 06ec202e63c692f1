"""A FastStream router that takes each subscriber's subject from its handler's signature."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from faststream import AckPolicy, BaseMiddleware
from faststream.nats import JStream, NatsRouter
from faststream.nats.message import NatsMessage
from faststream.nats.subscriber.usecases import LogicSubscriber

from openher_contracts.base import Contract
from openher_contracts.bus.broadcasts import Broadcast
from openher_contracts.bus.events import Event
from openher_contracts.bus.requests import Request
from openher_contracts.services import SERVICES
from openher_runtime.bus.replies import ReplyMiddleware
from openher_runtime.bus.topology import Consumer

E = TypeVar("E", bound=Event)
R = TypeVar("R", bound=Request[Any])
B = TypeVar("B", bound=Broadcast)
C = TypeVar("C", bound=Contract)

REPLICAS = "openher"  # the queue group, in which one replica gets each request


@dataclass(frozen=True, slots=True)
class Route:
    """A subscriber, on a router of its own, since FastStream gives middleware only to routers."""

    router: NatsRouter
    subscriber: LogicSubscriber[Any]


@dataclass(frozen=True, slots=True)
class EventRoute(Route):
    kind: str
    give_up: Callable[[Any], Awaitable[None]] | None
    ordered: bool
    at_once: int


class Router(NatsRouter):
    """One service's handlers. It needs no connection, so it also runs on `TestNatsBroker`.

    A handler takes one argument, whose annotation is the contract that it handles.
    """

    def __init__(self, service: str) -> None:
        super().__init__()
        self.service = service
        self.events: list[EventRoute] = []
        self.requests: list[Route] = []
        self.broadcasts: list[Route] = []
        self._answer_pings()

    def on_event(
        self,
        handler: Callable[[E], Awaitable[None]],
        *,
        give_up: Callable[[E], Awaitable[None]] | None = None,
        ordered: bool = False,
        at_once: int = 128,
    ) -> None:
        """Handle each event at least once, and up to `at_once` of them at a time.

        `give_up` runs after the last retry. With `ordered`, a being's events come in order.
        """
        event = _contract_of(handler)
        if event.kind not in SERVICES[self.service].hears:  # it would have no consumer
            raise ValueError(f"SERVICES must say that {self.service} hears {event.kind}")
        consumer = Consumer(self.service, event.kind)
        router = self._child()
        subscriber = router.subscriber(
            f"{event.kind}.*",
            stream=JStream(consumer.stream, declare=False),
            durable=consumer.name,
            pull_sub=True,
            ack_policy=AckPolicy.NACK_ON_ERROR,
            decoder=_json_decoder(event),
        )
        subscriber(handler)
        self.events.append(EventRoute(router, subscriber, event.kind, give_up, ordered, at_once))

    def on_request(self, handler: Callable[[R], Awaitable[Contract]]) -> None:
        """Answer a query or a command with what the handler returns. It may raise `Declined`."""
        request = _contract_of(handler)
        kind = request.kind.format(service=self.service)
        router = self._child(ReplyMiddleware)
        subscriber = router.subscriber(f"ask.{kind}", REPLICAS, decoder=_json_decoder(request))
        subscriber(handler)
        self.requests.append(Route(router, subscriber))

    def on_broadcast(self, handler: Callable[[B], Awaitable[None]]) -> None:
        """Handle a broadcast, as every other replica does."""
        broadcast = _contract_of(handler)

        async def decode(message: NatsMessage) -> B:
            return broadcast(key=message.body.decode())

        router = self._child()
        subscriber = router.subscriber(f"all.{broadcast.kind}", decoder=decode)
        subscriber(handler)
        self.broadcasts.append(Route(router, subscriber))

    def _answer_pings(self) -> None:
        async def answer(_: object) -> None:
            """An empty reply shows that the service is running."""

        router = self._child()
        subscriber = router.subscriber(f"ask.{self.service}.ping", REPLICAS)
        subscriber(answer)
        self.requests.append(Route(router, subscriber))

    def _child(self, *middlewares: type[BaseMiddleware[Any, Any]]) -> NatsRouter:
        router = NatsRouter(middlewares=middlewares)
        self.include_router(router)
        return router


def _contract_of(handler: Callable[[C], object]) -> type[C]:
    [parameter] = inspect.signature(handler).parameters.values()
    contract: type[C] = parameter.annotation
    return contract


def _json_decoder(contract: type[C]) -> Callable[[NatsMessage], Awaitable[C]]:
    """Validate straight from JSON. FastStream would from Python objects, which misreads base64."""

    async def decode(message: NatsMessage) -> C:
        return contract.model_validate_json(message.body)

    return decode
