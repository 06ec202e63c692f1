"""All that is kept of a user, as one JSON document of any size."""

import base64
from collections.abc import AsyncIterator, Iterator, Sized
from contextlib import ExitStack, suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from openher_contracts.base import Being
from openher_contracts.bus.queries import (
    ExportMessages,
    ReadFile,
    ReadStatus,
)
from openher_gateway.desk import Desk
from openher_runtime.errors import Declined

_IN_MEMORY, _CHUNK = 2**24, 2**18


async def export_of(desk: Desk, user: str) -> StreamingResponse:
    """It is whole before it is sent, so a failure is an error and never half a file."""
    with ExitStack() as stack:
        file = stack.enter_context(SpooledTemporaryFile(_IN_MEMORY))
        async for part in _user(desk, user):
            file.write(part)
        stack.pop_all()
    headers = {"Content-Length": str(file.tell())}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/json")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK):
            yield chunk


async def _user(desk: Desk, user: str) -> AsyncIterator[bytes]:
    yield b'{"format":1,"profile":%b,"beings":{' % to_json(await desk.profiles.get(user))
    for number, being in enumerate(await _beings(desk, user)):
        yield b"%b%b:" % (b"," if number else b"", to_json(being.persona))
        async for part in _being(desk, being):
            yield part
    yield b"}}"


async def _beings(desk: Desk, user: str) -> list[Being]:
    """Those that the profile lists, and any other that has messages."""
    beings = await desk.profiles.met(user)
    for persona in await desk.runtime.personas.all(user):
        being = Being(user=user, persona=persona)
        if being not in beings and (await desk.bus.request(ReadStatus(being=being))).seq:
            beings.append(being)
    return beings


async def _being(desk: Desk, being: Being) -> AsyncIterator[bytes]:
    with_files: list[str] = []

    async def pages() -> AsyncIterator[Sized]:
        after, more = 0, True
        while more:
            page = await desk.bus.request(ExportMessages(being=being, after=after))
            after, more = page.through, page.more
            with_files.extend(m.id for m in page.messages if m.media and m.media.status == "ready")
            yield page.messages

    async def files() -> AsyncIterator[Sized]:
        for id in with_files:
            with suppress(Declined):  # deleted since
                file = await desk.bus.request(ReadFile(being=being, id=id))
                yield {id: {**dict(file), "data": base64.b64encode(file.data)}}

    async def rest() -> AsyncIterator[Sized]:
        yield await desk.runtime.owners.export(being)
        known = being.persona in await desk.runtime.personas.all(being.user)
        yield {"state": await desk.state(being) if known else None}

    for opening, parts in [(b'{"messages":[', pages()), (b'],"files":{', files()), (b"},", rest())]:
        yield opening
        async for members in _members(parts):
            yield members
    yield b"}"


async def _members(parts: AsyncIterator[Sized]) -> AsyncIterator[bytes]:
    """Lists or dicts, as the JSON between the brackets of one that joins them."""
    comma = b""
    async for part in parts:
        if part:
            yield comma + to_json(part)[1:-1]
            comma = b","
