"""The user's control over what she remembers."""

import asyncio
from collections import Counter
from datetime import timedelta
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, model_validator

from openher_contracts.base import Being, digest
from openher_contracts.bus.commands import (
    CorrectMemory,
    DeleteMessage,
    ForgetMemory,
    ImportHistory,
    PendingReply,
    Regenerate,
    StartOver,
)
from openher_contracts.bus.queries import CheckEdit, SearchMemories
from openher_contracts.frames import Say
from openher_contracts.memories import (
    Corrected,
    EverOSOutcome,
    Forgotten,
    Imported,
    Memories,
    PastMessage,
)
from openher_contracts.messages import Message, MessageText, Reply
from openher_gateway.http.dependencies import TheBeing, TheDesk, User
from openher_gateway.http.paths import MESSAGE_ID
from openher_gateway.problems import Problem
from openher_gateway.sillytavern.chat_file import read_chat
from openher_gateway.users.export import export_of

v1 = APIRouter(prefix="/v1")


class History(BaseModel):
    messages: Annotated[list[PastMessage], Field(fail_fast=True)]

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        seen = Counter[str]()
        for row, message in enumerate(self.messages):
            seen[message.id] += 1
            if seen[message.id] > 1:
                raise ValueError(f"messages.{row}.id: an earlier row has the same id")
        return self


class Edit(BaseModel):
    text: MessageText


class Correction(BaseModel):
    text: Annotated[MessageText, Field(max_length=500)]


@v1.get("/beings/{persona}/memories")
async def read_memories(
    desk: TheDesk,
    being: TheBeing,
    q: Annotated[str, Query(max_length=2000)] = "",
    limit: Annotated[int | None, Query(ge=1, le=1000)] = None,
) -> Memories:
    """With `q`, the same recall that a turn uses, best first. Without, what she knows."""
    limit = limit or (10 if q else 1000)
    return await desk.bus.request(SearchMemories(being=being, text=q, limit=limit))


@v1.patch("/beings/{persona}/memories/{id}")
async def correct_memory(
    desk: TheDesk, being: TheBeing, id: str, correction: Correction
) -> Corrected:
    return await desk.bus.request(CorrectMemory(being=being, id=id, text=correction.text))


@v1.delete("/beings/{persona}/memories/{id}")
async def forget_memory(desk: TheDesk, being: TheBeing, id: str) -> Forgotten:
    return await desk.bus.request(ForgetMemory(being=being, id=id))


@v1.delete("/beings/{persona}/messages/" + MESSAGE_ID)
async def delete_message(desk: TheDesk, being: TheBeing, id: str) -> Forgotten:
    return await desk.bus.request(DeleteMessage(being=being, id=id))


@v1.patch("/beings/{persona}/messages/" + MESSAGE_ID)
async def edit_message(desk: TheDesk, being: TheBeing, id: str, edit: Edit) -> Reply:
    """Replaces your last message and her reply to it. Waits and returns her new reply."""
    check = CheckEdit(being=being, id=id, new_id=digest(id, edit.text))
    say = Say(id=(await desk.bus.request(check)).id, text=edit.text)
    return await desk.converse(being, say, replaces=id)


@v1.post("/beings/{persona}/regenerate")
async def regenerate(desk: TheDesk, being: TheBeing) -> Message:
    """Replaces her last reply. Waits and returns the new one."""

    async def ask_again() -> PendingReply:
        await desk.admit(being)
        return await desk.bus.request(Regenerate(being=being))

    return await desk.reply_after(being, ask_again, heard=[])


@v1.post("/beings/{persona}/history")
async def import_history(desk: TheDesk, being: TheBeing, history: History) -> Imported:
    """All or nothing. Returns when it is searchable."""
    latest = desk.runtime.clock() + timedelta(days=1)
    for row, message in enumerate(history.messages):
        if message.at > latest:
            raise Problem("invalid", f"messages.{row}.at: it is in the future")
    epoch = await desk.admit(being)
    order = ImportHistory(being=being, messages=history.messages, epoch=epoch)
    return await desk.bus.request(order)


@v1.post("/beings/{persona}/history/sillytavern")
async def import_chat_file(desk: TheDesk, being: TheBeing, request: Request) -> Imported:
    """The body is a SillyTavern chat file (.jsonl), as it is."""
    timezone = (await desk.profiles.get(being.user)).timezone
    name = (await desk.runtime.personas.get(being)).name
    data = await request.body()
    chat = await asyncio.to_thread(
        read_chat, data, timezone, her_name=name, now=desk.runtime.clock()
    )
    done = await import_history(desk, being, History(messages=chat.messages))
    return done.model_copy(update={"left_out": chat.left_out, "changed": chat.changed})


@v1.delete("/beings/{persona}")
async def start_over(desk: TheDesk, being: TheBeing) -> Forgotten:
    stored = await desk.profiles.begin_epoch(being.user)
    return await desk.bus.request(StartOver(being=being, epoch=stored.epoch))


@v1.get("/me/export", response_model=dict[str, Any])
async def export(desk: TheDesk, user: User) -> Response:
    await desk.check_limits(user)
    return await export_of(desk, user)


@v1.delete("/me")
async def erase(desk: TheDesk, user: User) -> Forgotten:
    """Erases all that was sent before this call."""
    stored = await desk.profiles.begin_epoch(user, erasing=True)
    # Every persona is asked, since a damaged profile may have lost some that it listed.
    orders = [
        StartOver(
            being=Being(user=user, persona=persona),
            epoch=stored.epoch if persona in stored.met else None,
        )
        for persona in stored.met | (await desk.runtime.personas.all(user)).keys()
    ]
    outcomes = {each.everos for each in await asyncio.gather(*map(desk.bus.request, orders))}
    await desk.profiles.erase(user, stored.epoch)  # last, since a retry needs its list
    worst_first: list[EverOSOutcome] = ["unreachable, not erased", "pending", "erased"]
    return Forgotten(everos=next((each for each in worst_first if each in outcomes), "not used"))
