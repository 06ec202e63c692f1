"""Routes for voice messages and photos, both ways."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from openher_contracts.base import Being
from openher_contracts.bus.queries import ReadAbilities, ReadFile
from openher_contracts.insight import Abilities
from openher_contracts.messages import Reply
from openher_gateway.http.dependencies import CurrentBeing, CurrentJob, CurrentUser
from openher_gateway.http.paths import MESSAGE_ID
from openher_gateway.http.responses import untrusted_file
from openher_gateway.uploads import Uploads
from openher_runtime.bus import Bus


def media_routes(bus: Bus, uploads: Uploads, *, can_transcribe: bool) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/abilities")
    async def read_abilities(user: CurrentUser) -> Abilities:
        """Which model is in use, and which media."""
        abilities = await bus.request(ReadAbilities(being=Being(user=user, persona="")))
        return abilities.but(transcription=can_transcribe)

    @router.get("/beings/{persona}/media/" + MESSAGE_ID, response_class=Response)
    async def read_file(being: CurrentBeing, id: str) -> Response:
        file = await bus.request(ReadFile(being=being, id=id))
        headers = {"Cache-Control": "no-store", "X-Synthetic": str(file.synthetic).lower()}
        return untrusted_file(file.data, file.content_type, headers)

    @router.post("/beings/{persona}/media")
    async def send_file(
        being: CurrentBeing,
        job: CurrentJob,
        request: Request,
        id: Annotated[str, Query(min_length=1, max_length=128)],
        text: Annotated[str, Query(max_length=2000)] = "",
    ) -> Reply:
        """The body is a photo, with `text` as its caption, or a recording. Returns her reply."""
        content_type = request.headers.get("content-type", "")
        return await uploads.reply_to(
            being, await request.body(), id=id, content_type=content_type, caption=text, job=job
        )

    return router
