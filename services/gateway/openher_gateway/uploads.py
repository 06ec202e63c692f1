"""Turns a user's photo or recording into a message with a file, and gets her reply to it."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import filetype
import structlog

from openher_contracts.base import Being
from openher_contracts.bus.commands import StoreUpload
from openher_contracts.frames import Say
from openher_contracts.media import File
from openher_contracts.messages import MAX_MESSAGE_CHARACTERS, Modality, Reply
from openher_gateway.admission import Admission
from openher_gateway.fairness import Job
from openher_gateway.problems import Problem
from openher_gateway.replies import Replies
from openher_models.media.decoding import TooLarge, Unreadable
from openher_models.media.pictures import shrink
from openher_runtime.errors import Unavailable

Transcribe = Callable[[bytes, str], Awaitable[str]]  # takes a recording and its file extension

_AUDIO_EXTENSIONS = ("flac", "m4a", "mp3", "mp4", "ogg", "wav", "webm")
_PHOTO_SIDE = 1280
_TRANSCRIBE_SECONDS = 60

log = structlog.get_logger()
_decoders = ThreadPoolExecutor(2, "picture")  # each thread waits for one decoding process


class _Content(NamedTuple):
    modality: Modality
    text: str
    file: File


class Uploads:
    def __init__(
        self, admission: Admission, replies: Replies, transcribe: Transcribe | None
    ) -> None:
        self._admission = admission
        self._replies = replies
        self._transcribe = transcribe

    async def reply_to(
        self, being: Being, data: bytes, *, id: str, content_type: str, caption: str, job: Job
    ) -> Reply:
        """Send the file as message `id`. The `job` is not charged for the time spent waiting."""
        try:
            epoch = await self._admission.check_allowed(being)
            if content_type.startswith("image/"):
                content = await _read_photo(data, caption)
            elif content_type.startswith("audio/"):
                with job.untimed():
                    content = await self._read_recording(data)
            else:
                reason = "The Content-Type must be an image or audio type."
                raise Problem("unsupported_media", reason)
        except (Problem, Unavailable) as error:
            problem = Problem.of(error)
            if _has_words(caption):
                say = Say(id=id, text=caption)
                problem = await self._admission.add_helplines(being, say, problem)
            raise problem from None
        return await self._replies.reply_to(
            being,
            Say(id=id, text=content.text),
            modality=content.modality,
            upload=StoreUpload(being=being, id=id, file=content.file, epoch=epoch),
            on_queued=job.finish,
        )

    async def _read_recording(self, data: bytes) -> _Content:
        extension = filetype.guess_extension(data)
        if extension not in _AUDIO_EXTENSIONS:
            known = ", ".join(_AUDIO_EXTENSIONS)
            raise Problem("unsupported_media", f"This is no recording in {known}.")
        subtype = "mp4" if extension == "m4a" else extension
        file = File(content_type=f"audio/{subtype}", data=data, synthetic=False)
        return _Content("voice", await self._words_in(data, extension), file)

    async def _words_in(self, recording: bytes, extension: str) -> str:
        if self._transcribe is None:
            reason = "Voice messages need OPENHER_TRANSCRIPTION to be set."
            raise Problem("unsupported_media", reason)
        try:
            async with asyncio.timeout(_TRANSCRIBE_SECONDS):
                words = await self._transcribe(recording, extension)
        except Exception as error:
            log.warning("transcription failed", exc_info=error)
            reason = "The recording could not be transcribed."
            raise Problem("unavailable", reason, retryable=True) from None
        if not _has_words(words):
            raise Problem("empty_message", "No words could be heard in the recording.")
        return words[:MAX_MESSAGE_CHARACTERS]


async def _read_photo(data: bytes, caption: str) -> _Content:
    """Encode the photo afresh, which leaves out where and when it was taken."""
    encode = partial(shrink, data, side=_PHOTO_SIDE, quality=85)
    try:
        jpeg = await asyncio.get_running_loop().run_in_executor(_decoders, encode)
    except TooLarge as error:
        raise Problem("too_large", str(error)) from None
    except Unreadable as error:
        raise Problem("unsupported_media", str(error)) from None
    file = File(content_type="image/jpeg", data=jpeg, synthetic=False)
    return _Content("photo", caption.strip() or "📷", file)


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
