"""Routes for the personas that a user can talk to."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from openher_contracts.persona import Personas
from openher_gateway.http.dependencies import CurrentBeing, CurrentUser
from openher_gateway.http.responses import untrusted_file
from openher_gateway.problems import Problem
from openher_gateway.users.profiles import Profiles
from openher_runtime.personas import PersonaCatalog


def persona_routes(personas: PersonaCatalog, profiles: Profiles) -> APIRouter:
    router = APIRouter(prefix="/v1/personas")

    @router.get("")
    async def list_personas(user: CurrentUser) -> Personas:
        met = {being.persona for being in await profiles.beings_met(user)}
        available = await personas.all(user)
        cards = [dict(persona, met=persona.id in met) for persona in available.values()]
        return Personas(personas=cards)

    @router.get("/{persona}/portrait", response_class=FileResponse)
    async def read_portrait(being: CurrentBeing) -> Response:
        portrait = await personas.portrait(being)
        if portrait is None:
            raise Problem("not_found", "This persona has no portrait.")
        headers = {"Cache-Control": "private, max-age=3600"}
        return untrusted_file(portrait.data, portrait.content_type, headers)

    return router
