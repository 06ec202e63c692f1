"""Routes for the user's own profile, and to export or erase all their data."""

from typing import Any

from fastapi import APIRouter, Response

from openher_contracts.memories import Forgotten
from openher_contracts.profile import Profile
from openher_gateway.admission import Admission
from openher_gateway.http.dependencies import CurrentUser
from openher_gateway.http.responses import json_file
from openher_gateway.users.erasure import Eraser
from openher_gateway.users.export import Exporter
from openher_gateway.users.profiles import Profiles


def user_routes(
    profiles: Profiles, admission: Admission, exporter: Exporter, eraser: Eraser
) -> APIRouter:
    router = APIRouter(prefix="/v1/me")

    @router.get("")
    async def read_profile(user: CurrentUser) -> Profile:
        return await profiles.get(user)

    @router.patch("")
    async def change_profile(user: CurrentUser, changes: Profile) -> Profile:
        """Changes only the fields that are sent."""
        if changes.about:  # first, so that an `adult` beside it answers the question
            await admission.screen_self_description(user, changes.about)
        return await profiles.change(user, changes)

    @router.delete("")
    async def erase(user: CurrentUser) -> Forgotten:
        """Erases all that was sent before this call."""
        return await eraser.erase_user(user)

    @router.get("/export", response_model=dict[str, Any])
    async def export(user: CurrentUser) -> Response:
        await admission.check_limits(user)
        return json_file(await exporter.export(user))

    return router
