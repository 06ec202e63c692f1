"""Routes to search, add to, correct and remove what she remembers."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from openher_contracts.bus.commands import CorrectMemory, ForgetMemory, KeepMemory
from openher_contracts.bus.queries import SearchMemories
from openher_contracts.memories import Corrected, Forgotten, Memories, Memory
from openher_contracts.messages import NoteText
from openher_gateway.admission import Admission
from openher_gateway.http.dependencies import CurrentBeing
from openher_runtime.bus import Bus


class MemoryText(BaseModel):
    text: NoteText


def memory_routes(bus: Bus, admission: Admission) -> APIRouter:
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

    @router.post("")
    async def keep_memory(being: CurrentBeing, memory: MemoryText) -> Memory:
        """Tells her something to keep. It is in every later prompt until it is forgotten."""
        epoch = await admission.check_allowed(being)
        return await bus.request(KeepMemory(being=being, text=memory.text, epoch=epoch))

    @router.patch("/{id}")
    async def correct_memory(being: CurrentBeing, id: str, correction: MemoryText) -> Corrected:
        return await bus.request(CorrectMemory(being=being, id=id, text=correction.text))

    @router.delete("/{id}")
    async def forget_memory(being: CurrentBeing, id: str) -> Forgotten:
        return await bus.request(ForgetMemory(being=being, id=id))

    return router
