"""Routes to send, read, edit and delete messages."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_core import to_json

from openher_contracts.bus.commands import DeleteMessage
from openher_contracts.frames import MAX_SEQ, Say
from openher_contracts.memories import Forgotten
from openher_contracts.messages import Message, Messages, MessageText, Reply
from openher_gateway.history import History
from openher_gateway.http.dependencies import CurrentBeing, CurrentJob
from openher_gateway.http.paths import MESSAGE_ID
from openher_gateway.http.responses import json_list
from openher_gateway.replies import Replies
from openher_runtime.bus import Bus


class Edit(BaseModel):
    text: MessageText


def message_routes(bus: Bus, history: History, replies: Replies) -> APIRouter:
    router = APIRouter(prefix="/v1/beings/{persona}")

    @router.post("/messages")
    async def send_message(being: CurrentBeing, job: CurrentJob, say: Say) -> Reply:
        """Waits for her reply. Sending the same id again retries it, or returns the same reply."""
        return await replies.reply_to(being, say, on_queued=job.finish)

    @router.get("/messages", response_model=Messages)
    async def read_messages(
        being: CurrentBeing,
        after: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 200,
        before: Annotated[int | None, Query(ge=1, le=MAX_SEQ)] = None,
    ) -> StreamingResponse:
        """Oldest first. With `before`, the newest that come before it."""
        if before:
            newest_first = history.messages_before(being, before, limit)
            rows = [to_json(each) async for each in newest_first if each.seq > after]
            rows.reverse()
        else:
            rows = [to_json(each) async for each in history.messages_after(being, after, limit)]
        return json_list("messages", rows)

    @router.delete(f"/messages/{MESSAGE_ID}")
    async def delete_message(being: CurrentBeing, id: str) -> Forgotten:
        return await bus.request(DeleteMessage(being=being, id=id))

    @router.patch(f"/messages/{MESSAGE_ID}")
    async def edit_message(being: CurrentBeing, job: CurrentJob, id: str, edit: Edit) -> Reply:
        """Replaces your last message and her reply to it. Waits and returns her new reply."""
        return await replies.edit(being, id, edit.text, on_queued=job.finish)

    @router.post("/regenerate")
    async def regenerate(being: CurrentBeing, job: CurrentJob) -> Message:
        """Replaces her last reply. Waits and returns the new one."""
        return await replies.regenerate(being, on_queued=job.finish)

    return router
