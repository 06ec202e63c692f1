"""Speech to text."""

from dataclasses import dataclass

import httpx

from openher_models.media.responses import post


@dataclass(frozen=True, slots=True)
class Transcriber:
    client: httpx.AsyncClient
    model: str

    async def transcribe(self, sound: bytes, extension: str) -> str:
        response = await post(
            self.client,
            "the transcriber",
            "/audio/transcriptions",
            data={"model": self.model, "response_format": "json"},
            files={"file": (f"voice.{extension}", sound)},
        )
        return str(response.json()["text"] or "").strip()
