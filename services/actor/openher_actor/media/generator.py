"""Makes a voice message or a photo for a reply that is already stored."""

import asyncio

from openher_actor.media.speech import speech_of
from openher_contracts.base import Being, digest
from openher_contracts.bus.events import MediaRequested
from openher_contracts.media import File
from openher_contracts.persona import Persona
from openher_models.media import marking
from openher_models.media.photos import ImageModel
from openher_models.media.voices import Voice
from openher_runtime.personas import PersonaCatalog
from openher_runtime.store import Change, Document, Documents

_DECENT = "Everyone in it is an adult and fully clothed. No text or watermark."


class ReferencePortrait(Document):
    """The face that was generated for a persona who has no photograph."""

    portrait: File


class MediaGenerator:
    def __init__(
        self,
        *,
        personas: PersonaCatalog,
        references: Documents[ReferencePortrait],
        voice: Voice | None,
        image_model: ImageModel | None,
    ) -> None:
        self._personas = personas
        self._references = references
        self._voice = voice
        self._image_model = image_model

    async def generate(self, event: MediaRequested) -> File | None:
        """The file, or `None` if there is no provider for it or no word to say."""
        persona = await self._personas.get(event.being)
        if event.modality == "voice" and self._voice:
            return await _voice_message(self._voice, persona, event)
        if event.modality == "photo" and self._image_model:
            return await self._photo(self._image_model, persona, event)
        return None

    async def _photo(self, model: ImageModel, persona: Persona, event: MediaRequested) -> File:
        prompt = (
            f"A casual phone photo: {event.text}. If {persona.name} appears, keep exactly the "
            f"face and hair of the reference portrait. {persona.appearance} {_DECENT}"
        )
        reference = await self._reference(model, persona, event.being)
        return await _marked(await model.generate(prompt, reference.data))

    async def _reference(self, model: ImageModel, persona: Persona, being: Being) -> File:
        """Her own picture, or else one that is made once and kept, so that she keeps her face."""
        own = await self._personas.portrait(being)
        if own and own.content_type != "image/svg+xml":
            return await _marked(own.data)
        key = digest(persona.id, persona.appearance)
        if kept := await self._references.get(key):
            return kept.portrait
        look = persona.appearance or persona.summary
        prompt = f"A natural portrait photo, head and shoulders, in daylight. {look} {_DECENT}"
        made = ReferencePortrait(portrait=await _marked(await model.generate(prompt, None)))
        stored = await self._references.update(key, lambda first: Change(first or made))
        return stored.document.portrait


async def _voice_message(voice: Voice, persona: Persona, event: MediaRequested) -> File | None:
    speech = speech_of(event.text, persona, event.signals, voice)
    if not any(map(str.isalnum, speech.text)):
        return None
    return File(content_type="audio/wav", data=await voice.speak(speech), synthetic=True)


async def _marked(picture: bytes) -> File:
    """The picture as a JPEG that is marked as synthetic."""
    data = await asyncio.to_thread(marking.jpeg, picture)
    return File(content_type="image/jpeg", data=data, synthetic=True)
