"""Who is asking, and about whom."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from openher_contracts.base import Being
from openher_gateway.desk import Desk

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]


async def _user(request: Request, _: Bearer) -> str:
    """`RequestLimits` has checked the token. It is named here for the OpenAPI document."""
    user: str = request.state.user
    return user


User = Annotated[str, Depends(_user)]


async def _being(desk: TheDesk, user: User, persona: str) -> Being:
    return await desk.being(user, persona)


TheBeing = Annotated[Being, Depends(_being)]
