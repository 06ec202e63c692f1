"""media.requested → a voice message or a photo, for words that are already stored."""

import asyncio
from pathlib import Path

import structlog

from openher_actor.media.speech import speech_of
from openher_contracts.base import digest
from openher_contracts.bus.commands import AttachFile
from openher_contracts.bus.events import MediaRequested
from openher_contracts.media import File
from openher_contracts.persona import Persona
from openher_models.media import marking
from openher_models.media.choice import MediaProviders
from openher_models.media.photos import ImageModel
from openher_runtime.service import Runtime
from openher_runtime.store import Change, Document, Documents

_SECONDS = 120
_DECENT = "Everyone in it is an adult and fully clothed. No text or watermark."

log = structlog.get_logger()


class ReferencePortrait(Document):
    portrait: File


class MediaGenerator:
    def __init__(self, runtime: Runtime, media_providers: MediaProviders) -> None:
        self._runtime, self._studio = runtime, media_providers
        self._references = Documents(runtime.store, "portrait", ReferencePortrait)

    async def on_requested(self, event: MediaRequested) -> None:
        """One try: by a later one the moment would have passed, and the text stands anyway."""
        file = None
        try:
            async with asyncio.timeout(_SECONDS):
                file = await self._make(event)
        except Exception as error:
            log.warning("media failed", modality=event.modality, exc_info=error)
        await self._runtime.bus.request(AttachFile(being=event.being, id=event.turn.id, file=file))

    async def _make(self, event: MediaRequested) -> File | None:
        persona = await self._runtime.personas.get(event.being)
        voice, image_model = self._studio.voice, self._studio.image_model
        if event.modality == "voice" and voice:
            speech = speech_of(event.text, persona, event.signals, voice)
            if not any(map(str.isalnum, speech.text)):
                return None
            return File(content_type="audio/wav", data=await voice.speak(speech), synthetic=True)
        if event.modality == "photo" and image_model:
            prompt = (
                f"A casual phone photo: {event.text}. If {persona.name} appears, keep exactly the "
                f"face and hair of the reference portrait. {persona.appearance} {_DECENT}"
            )
            return await _marked(
                await image_model.generate(prompt, await self._reference(persona, image_model))
            )
        return None

    async def _reference(self, persona: Persona, image_model: ImageModel) -> bytes:
        """Her own picture, or else one that is made once and kept, so that she keeps her face."""
        if persona.portrait and not persona.portrait.endswith(".svg"):
            return (await _marked(Path(persona.portrait).read_bytes())).data
        key = digest(persona.id, persona.appearance)
        if (reference := await self._references.get(key)) is None:
            look = persona.appearance or persona.summary
            prompt = f"A natural portrait photo, head and shoulders, in daylight. {look} {_DECENT}"
            made = ReferencePortrait(
                portrait=await _marked(await image_model.generate(prompt, None))
            )
            reference = (
                await self._references.update(key, lambda first: Change(first or made))
            ).document
        return reference.portrait.data


async def _marked(picture: bytes) -> File:
    data = await asyncio.to_thread(marking.jpeg, picture)
    return File(content_type="image/jpeg", data=data, synthetic=True)
