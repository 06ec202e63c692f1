"""Routes to search, correct and remove what she remembers."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from openher_contracts.bus.commands import CorrectMemory, ForgetMemory
from openher_contracts.bus.queries import SearchMemories
from openher_contracts.memories import Corrected, Forgotten, Memories
from openher_contracts.messages import MessageText
from openher_gateway.http.dependencies import CurrentBeing
from openher_runtime.bus import Bus


class Correction(BaseModel):
    text: Annotated[MessageText, Field(max_length=500)]


def memory_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/v1/beings/{persona}/memories")

    @router.get("")
    async def read_memories(
        being: CurrentBeing,
        q: Annotated[str, Query(max_length=2000)] = "",
        limit: Annotated[int | None, Query(ge=1, le=1000)] = None,
    ) -> Memories:
        """With `q`, the same recall that a turn uses, best first. Without, what she knows."""
        if limit is None:
            limit = 10 if q else 1000
        return await bus.request(SearchMemories(being=being, text=q, limit=limit))

    @router.patch("/{id}")
    async def correct_memory(being: CurrentBeing, id: str, correction: Correction) -> Corrected:
        return await bus.request(CorrectMemory(being=being, id=id, text=correction.text))

    @router.delete("/{id}")
    async def forget_memory(being: CurrentBeing, id: str) -> Forgotten:
        return await bus.request(ForgetMemory(being=being, id=id))

    return router
