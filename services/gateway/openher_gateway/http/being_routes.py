"""Routes for a being as a whole: her state, her thoughts, and starting over."""

from fastapi import APIRouter

from openher_contracts.bus.queries import ReadMind, ReadMonologue
from openher_contracts.insight import Monologue, OnHerMind
from openher_contracts.memories import Forgotten
from openher_contracts.vocabulary import BeingState
from openher_gateway.history import History
from openher_gateway.http.dependencies import CurrentBeing
from openher_gateway.users.erasure import Eraser
from openher_runtime.bus import Bus


def being_routes(bus: Bus, history: History, eraser: Eraser) -> APIRouter:
    router = APIRouter(prefix="/v1/beings/{persona}")

    @router.get("")
    async def read_state(being: CurrentBeing) -> BeingState:
        """Her drives as of now, and her signals for an ordinary moment."""
        return await history.state(being)

    @router.delete("")
    async def start_over(being: CurrentBeing) -> Forgotten:
        return await eraser.start_over(being)

    @router.get("/mind")
    async def read_mind(being: CurrentBeing) -> OnHerMind:
        return await bus.request(ReadMind(being=being))

    @router.get("/monologues/{id:path}")
    async def read_monologue(being: CurrentBeing, id: str) -> Monologue:
        """What she thought before one of her messages."""
        return await bus.request(ReadMonologue(being=being, id=id))

    return router
