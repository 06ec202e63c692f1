"""Routes to import past messages."""

from typing import Annotated, Self

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, model_validator

from openher_contracts.memories import Imported, PastMessage
from openher_gateway.http.dependencies import CurrentBeing
from openher_gateway.importer import Importer


class History(BaseModel):
    messages: Annotated[list[PastMessage], Field(fail_fast=True)]

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        seen = set()
        for row, message in enumerate(self.messages):
            if message.id in seen:
                raise ValueError(f"messages.{row}.id: an earlier row has the same id")
            seen.add(message.id)
        return self


def import_routes(importer: Importer) -> APIRouter:
    router = APIRouter(prefix="/v1/beings/{persona}/history")

    @router.post("")
    async def import_history(being: CurrentBeing, history: History) -> Imported:
        """All or nothing. Returns when it is searchable."""
        return await importer.import_messages(being, history.messages)

    @router.post("/sillytavern")
    async def import_chat_file(being: CurrentBeing, request: Request) -> Imported:
        """The body is a SillyTavern chat file (.jsonl), as it is."""
        return await importer.import_sillytavern(being, await request.body())

    return router
