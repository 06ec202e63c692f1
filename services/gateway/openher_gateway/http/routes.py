"""The public interface."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Response, WebSocket
from fastapi.responses import FileResponse, StreamingResponse
from pydantic_core import to_json

from openher_contracts.base import Being
from openher_contracts.bus.queries import ReadAbilities, ReadMind, ReadMonologue
from openher_contracts.frames import MAX_SEQ, Say
from openher_contracts.insight import Abilities, Monologue, OnHerMind
from openher_contracts.messages import Messages, Reply
from openher_contracts.persona import Personas
from openher_contracts.profile import Profile
from openher_contracts.vocabulary import BeingState
from openher_gateway.http.dependencies import TheBeing, TheDesk, User
from openher_gateway.http.media_routes import INERT
from openher_gateway.problems import Problem
from openher_gateway.ws import connection

_ROWS_A_PART = 50

health, v1 = APIRouter(), APIRouter(prefix="/v1")


@health.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@health.get("/readyz")
async def ready(desk: TheDesk) -> dict[str, str]:
    """Able to take a turn: the store answers, and so does every service that a turn needs."""
    await desk.runtime.check()
    await asyncio.gather(*map(desk.bus.ping, ["critic", "memory", "genome", "actor"]))
    return {"status": "ready"}


@v1.get("/personas")
async def list_personas(desk: TheDesk, user: User) -> Personas:
    met = {being.persona for being in await desk.profiles.met(user)}
    return Personas(
        personas=[
            dict(p, met=p.id in met) for p in (await desk.runtime.personas.all(user)).values()
        ]
    )


@v1.get("/personas/{persona}/portrait", response_class=FileResponse)
async def read_portrait(desk: TheDesk, being: TheBeing) -> Response:
    if not (portrait := await desk.runtime.personas.portrait(being)):
        raise Problem("not_found", "This persona has no portrait.")
    return Response(
        portrait.data,
        media_type=portrait.content_type,
        headers=INERT | {"Cache-Control": "private, max-age=3600"},
    )


@v1.get("/abilities")
async def read_abilities(desk: TheDesk, user: User) -> Abilities:
    """Which model is in use, and which media."""
    abilities = await desk.bus.request(ReadAbilities(being=Being(user=user, persona="")))
    return abilities.model_copy(update={"transcription": desk.transcriber is not None})


@v1.get("/beings/{persona}/mind")
async def read_mind(desk: TheDesk, being: TheBeing) -> OnHerMind:
    return await desk.bus.request(ReadMind(being=being))


@v1.get("/beings/{persona}/monologues/{id:path}")
async def read_monologue(desk: TheDesk, being: TheBeing, id: str) -> Monologue:
    """What she thought before one of her messages."""
    return await desk.bus.request(ReadMonologue(being=being, id=id))


@v1.get("/beings/{persona}")
async def read_state(desk: TheDesk, being: TheBeing) -> BeingState:
    """Her drives as of now, and her signals for an ordinary moment."""
    return await desk.state(being)


@v1.post("/beings/{persona}/messages")
async def send_message(desk: TheDesk, being: TheBeing, say: Say) -> Reply:
    """Waits for her reply. Sending the same id again retries it, or returns the same reply."""
    return await desk.converse(being, say)


@v1.get("/beings/{persona}/messages", response_model=Messages)
async def read_messages(
    desk: TheDesk,
    being: TheBeing,
    after: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    before: Annotated[int | None, Query(ge=1, le=MAX_SEQ)] = None,
) -> StreamingResponse:
    """Oldest first. With `before`, the newest that come before it."""
    if before:
        found = desk.messages_before(being, before, limit)
        rows = [to_json(each) async for each in found if each.seq > after][::-1]
    else:
        rows = [to_json(each) async for each in desk.messages(being, after, limit)]
    return _json_list(b'{"messages":[', rows, b"]}")


def _json_list(opening: bytes, rows: list[bytes], closing: bytes) -> StreamingResponse:
    """Send rows of JSON as one list. They can come to 100 MB, so they are never joined whole."""

    async def parts() -> AsyncIterator[bytes]:
        yield opening
        for start in range(0, len(rows), _ROWS_A_PART):
            comma = b"," if start else b""
            yield comma + b",".join(rows[start : start + _ROWS_A_PART])
        yield closing

    length = len(opening) + sum(map(len, rows)) + max(len(rows) - 1, 0) + len(closing)
    headers = {"Content-Length": str(length)}
    return StreamingResponse(parts(), headers=headers, media_type="application/json")


@v1.websocket("/beings/{persona}/ws")
async def open_socket(websocket: WebSocket, persona: str) -> None:
    await connection.converse(websocket, websocket.app.state.desk, persona)


@v1.get("/me")
async def read_profile(desk: TheDesk, user: User) -> Profile:
    return await desk.profiles.get(user)


@v1.patch("/me")
async def change_profile(desk: TheDesk, user: User, changes: Profile) -> Profile:
    """Changes only the fields that are sent."""
    return await desk.profiles.change(user, **changes.sent())
