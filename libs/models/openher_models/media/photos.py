"""Pictures, from a description and a reference portrait."""

import base64
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import httpx

from openher_models.media.responses import MediaError, post


class ImageModel(Protocol):
    name: ClassVar[str]

    async def generate(self, prompt: str, reference: bytes | None) -> bytes:
        """Make a picture. `reference` is a JPEG of the face that it should keep."""


@dataclass(frozen=True, slots=True)
class GeminiImageModel:
    name: ClassVar = "gemini"
    client: httpx.AsyncClient
    model: str

    async def generate(self, prompt: str, reference: bytes | None) -> bytes:
        parts: list[dict[str, Any]] = [{"text": prompt}]
        if reference:
            data = base64.b64encode(reference).decode()
            parts.append({"inlineData": {"mimeType": "image/jpeg", "data": data}})
        config = {
            "responseModalities": ["IMAGE"],
            "imageConfig": {"aspectRatio": "3:4", "imageSize": "1K"},
        }
        body = {"contents": [{"role": "user", "parts": parts}], "generationConfig": config}
        path = f"/models/{self.model}:generateContent"
        response = await post(self.client, "Gemini", path, json=body)
        candidate = (response.json().get("candidates") or [{}])[0]
        for part in reversed(candidate.get("content", {}).get("parts", [])):
            if "inlineData" in part and not part.get("thought"):
                return base64.b64decode(part["inlineData"]["data"])
        raise MediaError("Gemini declined to make the picture", response.text[:2000])


@dataclass(frozen=True, slots=True)
class OpenAIImageModel:
    name: ClassVar = "openai"
    client: httpx.AsyncClient
    model: str

    async def generate(self, prompt: str, reference: bytes | None) -> bytes:
        fields = {"model": self.model, "prompt": prompt, "size": "1024x1536", "quality": "medium"}
        if reference:
            files = {"image[]": ("portrait.jpg", reference, "image/jpeg")}
            response = await post(self.client, "OpenAI", "/images/edits", data=fields, files=files)
        else:
            response = await post(self.client, "OpenAI", "/images/generations", json=fields)
        if picture := (response.json().get("data") or [{}])[0].get("b64_json"):
            return base64.b64decode(picture)
        raise MediaError("OpenAI sent no picture", response.text[:2000])
