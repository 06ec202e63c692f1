"""Has each media provider make, or read, one small thing."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from openher_cli.doctor.report import Concern
from openher_models.media import marking
from openher_models.media.choice import MediaProviders
from openher_models.media.responses import MediaError
from openher_models.media.voices import Speech
from openher_runtime.errors import SetupError, Unavailable

_SECONDS = 120
_RATE = 16_000


class MediaTrial:
    def __init__(self, providers: MediaProviders) -> None:
        self._providers = providers
        self._spoken: bytes | None = None
        self._seconds = 0.0

    async def voice(self) -> str:
        if (voice := self._providers.voice) is None:
            return "not used; OPENHER_VOICE adds one"
        async with self._trying(voice.name):
            speech = Speech("Hello there.", voice.cast["en"][0][0], "", None, 1)
            self._spoken = await voice.speak(speech)
        return f"{voice.name}, in {self._seconds:.1f} s"

    async def transcription(self) -> str:
        """It hears what the voice said or, with no voice, a second of silence."""
        if (transcriber := self._providers.transcriber) is None:
            return "not used; OPENHER_TRANSCRIPTION adds it"
        async with self._trying(transcriber.model):
            sound = self._spoken or marking.wav(bytes(2 * _RATE), _RATE)
            heard = await transcriber.transcribe(sound, "wav")
        if self._spoken and not heard:
            raise Concern(f"{transcriber.model} heard nothing in what her voice said")
        return f"{transcriber.model}, in {self._seconds:.1f} s"

    async def photos(self) -> str:
        if (model := self._providers.image_model) is None:
            return "not used; OPENHER_PHOTOS adds them"
        async with self._trying(model.name):
            picture = await model.generate("A cup of tea on a windowsill.", None)
            await asyncio.to_thread(marking.jpeg, picture)
        return f"{model.name}, in {self._seconds:.1f} s"

    @asynccontextmanager
    async def _trying(self, who: str) -> AsyncIterator[None]:
        started = time.monotonic()
        try:
            async with asyncio.timeout(_SECONDS):
                yield
        except (Unavailable, SetupError):
            raise
        except Exception as error:
            raise MediaError(f"{who} failed. Check its key and address", repr(error)) from None
        self._seconds = time.monotonic() - started
