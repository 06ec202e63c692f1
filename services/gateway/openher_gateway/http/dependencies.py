"""What a route can ask for about its request: the user, their being, and the request's job."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from openher_contracts.base import Being
from openher_gateway.admission import Admission
from openher_gateway.fairness import Job

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _user(request: Request, _: _Bearer) -> str:
    """Return the user whom `RequestLimits` signed in. The token is named only for OpenAPI."""
    user: str = request.state.user
    return user


CurrentUser = Annotated[str, Depends(_user)]


async def _being(request: Request, user: CurrentUser, persona: str) -> Being:
    admission: Admission = request.app.state.admission
    return await admission.find_being(user, persona)


CurrentBeing = Annotated[Being, Depends(_being)]


async def _job(request: Request) -> Job:
    job: Job = request.state.job
    return job


CurrentJob = Annotated[Job, Depends(_job)]
