"""Routes for probes. They need no token."""

import asyncio
from collections.abc import Awaitable, Callable

from fastapi import APIRouter

from openher_contracts.services import SERVICES
from openher_runtime.bus import Bus

_OTHER_REQUIRED_SERVICES = [
    name for name, service in SERVICES.items() if not service.optional and name != "gateway"
]


def health_routes(bus: Bus, check_connections: Callable[[], Awaitable[None]]) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @router.get("/readyz")
    async def ready() -> dict[str, str]:
        """Able to take a turn: the store answers, and so does every service that a turn needs."""
        await check_connections()
        await asyncio.gather(*map(bus.ping, _OTHER_REQUIRED_SERVICES))
        return {"status": "ready"}

    return router
