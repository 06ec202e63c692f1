"""Voice messages and photos, both ways."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated

import filetype
import structlog
from fastapi import APIRouter, Query, Request, Response

from openher_contracts.bus.commands import StoreUpload
from openher_contracts.bus.queries import ReadFile
from openher_contracts.frames import Say
from openher_contracts.media import File
from openher_contracts.messages import MAX_MESSAGE_CHARACTERS, Modality, Reply
from openher_gateway.desk import Desk
from openher_gateway.http.dependencies import TheBeing, TheDesk
from openher_gateway.http.paths import MESSAGE_ID
from openher_gateway.problems import Problem
from openher_gateway.shares import current_job
from openher_models.media.decoding import TooLarge, Unreadable
from openher_models.media.pictures import shrink
from openher_runtime.errors import Unavailable

# Whatever a file holds, a browser must never run it.
INERT = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
_SOUNDS = {"flac", "mp3", "mp4", "m4a", "ogg", "wav", "webm"}
_KEPT_SIDE = 1280
_TRANSCRIBE_SECONDS = 60

v1 = APIRouter(prefix="/v1")
log = structlog.get_logger()
_decoders = ThreadPoolExecutor(2, "picture")  # each thread waits for one decoding process


@v1.get("/beings/{persona}/media/" + MESSAGE_ID, response_class=Response)
async def read_file(desk: TheDesk, being: TheBeing, id: str) -> Response:
    file = await desk.bus.request(ReadFile(being=being, id=id))
    headers = {"Cache-Control": "no-store", "X-Synthetic": str(file.synthetic).lower()}
    return Response(file.data, media_type=file.content_type, headers=INERT | headers)


@v1.post("/beings/{persona}/media")
async def send_file(
    desk: TheDesk,
    being: TheBeing,
    request: Request,
    id: Annotated[str, Query(min_length=1, max_length=128)],
    text: Annotated[str, Query(max_length=2000)] = "",
) -> Reply:
    """The body is a photo, with `text` as its caption, or a recording. Returns her reply."""
    try:
        epoch = await desk.admit(being)
        modality, text, file = await _received(desk, request, text)
    except (Problem, Unavailable) as error:
        problem = Problem.of(error)
        if any(map(str.isalnum, text)):
            problem = await desk.refusal(being, Say(id=id, text=text), problem)
        raise problem from None
    upload = StoreUpload(being=being, id=id, file=file, epoch=epoch)
    return await desk.converse(being, Say(id=id, text=text), modality=modality, upload=upload)


async def _received(desk: Desk, request: Request, caption: str) -> tuple[Modality, str, File]:
    data, claimed = await request.body(), request.headers.get("content-type", "")
    if claimed.startswith("image/"):
        photo = await _photo(data)
        file = File(content_type="image/jpeg", data=photo, synthetic=False)
        return "photo", caption.strip() or "📷", file
    if not claimed.startswith("audio/"):
        raise Problem("unsupported_media", "The Content-Type must be an image or audio type.")
    if (kind := filetype.guess_extension(data)) not in _SOUNDS:
        raise Problem("unsupported_media", f"This is no recording in {', '.join(sorted(_SOUNDS))}.")
    file = File(
        content_type=f"audio/{'mp4' if kind == 'm4a' else kind}", data=data, synthetic=False
    )
    return "voice", await _words_in(desk, data, kind), file


async def _photo(data: bytes) -> bytes:
    """Saved afresh, which leaves out where and when it was taken."""
    decode = partial(shrink, data, side=_KEPT_SIDE, quality=85)
    try:
        return await asyncio.get_running_loop().run_in_executor(_decoders, decode)
    except TooLarge as error:
        raise Problem("too_large", str(error)) from None
    except Unreadable as error:
        raise Problem("unsupported_media", str(error)) from None


async def _words_in(desk: Desk, sound: bytes, extension: str) -> str:
    if desk.transcriber is None:
        raise Problem("unsupported_media", "Voice messages need OPENHER_TRANSCRIPTION to be set.")
    try:
        with current_job().untimed():
            async with asyncio.timeout(_TRANSCRIBE_SECONDS):
                words = await desk.transcriber.transcribe(sound, extension)
    except Exception as error:
        log.warning("transcription failed", exc_info=error)
        raise Problem(
            "unavailable", "The recording could not be transcribed.", retryable=True
        ) from None
    if not any(map(str.isalnum, words)):
        raise Problem("empty_message", "No words could be heard in the recording.")
    return words[:MAX_MESSAGE_CHARACTERS]
