"""Which media providers to use. Each costs money or memory, so none is used unless it is named."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec

import httpx

from openher_models.chat.hosted import http_client
from openher_models.chat.providers import PROVIDERS
from openher_models.chat.wires import bearer
from openher_models.media import photos, voices
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError


@dataclass(frozen=True, slots=True)
class Transcriber:
    client: httpx.AsyncClient
    model: str

    async def transcribe(self, sound: bytes, extension: str) -> str:
        fields, files = (
            {"model": self.model, "response_format": "json"},
            {"file": (f"voice.{extension}", sound)},
        )
        path = "/audio/transcriptions"
        response = await voices.post(self.client, "the transcriber", path, data=fields, files=files)
        return str(response.json()["text"] or "").strip()


@dataclass(frozen=True, slots=True)
class MediaProviders:
    voice: voices.Voice | None = None
    image_model: photos.ImageModel | None = None
    transcriber: Transcriber | None = None


@asynccontextmanager
async def open_media_providers(settings: ModelSettings) -> AsyncIterator[MediaProviders]:
    async with AsyncExitStack() as stack:

        def client(name: str) -> httpx.AsyncClient:
            opened = http_client(*_address(settings, name))
            stack.push_async_callback(opened.aclose)
            return opened

        voice: voices.Voice | None = None
        image_model: photos.ImageModel | None = None
        transcriber, model = None, settings.voice_model
        match settings.voice:
            case "dashscope":
                voice = voices.DashScopeVoice(
                    client("dashscope"), model or "qwen-audio-3.1-tts-flash"
                )
            case "minimax":
                voice = voices.MiniMaxVoice(client("minimax"), model or "speech-2.8-turbo")
            case "speech":
                voice = voices.SpeechServer(client("speech"), model or "kokoro")
            case "openai":
                url, key = _address(settings, "openai")[0], settings.key(PROVIDERS["openai"])
                voice = voices.OpenAIVoice(url, key, model or "gpt-realtime-2.1-mini")
            case "local" if not find_spec("piper"):
                raise SetupError(
                    'This voice is an extra: `make run EXTRA=voice`, or `pip install ".[voice]"`.'
                )
            case "local":
                voice = voices.LocalVoice()
        match settings.photos:
            case "gemini":
                image_model = photos.GeminiImageModel(
                    client("gemini"), settings.photo_model or "gemini-nano-banana-2.1"
                )
            case "openai":
                image_model = photos.OpenAIImageModel(
                    client("openai"), settings.photo_model or "gpt-image-2.6-flare"
                )
        if name := settings.transcription:
            usual = "gpt-transcribe" if name == "openai" else "whisper-1"
            transcriber = Transcriber(client(name), settings.transcription_model or usual)
        yield MediaProviders(voice, image_model, transcriber)


def _address(settings: ModelSettings, name: str) -> tuple[str, dict[str, str]]:
    if name == "speech":
        if not settings.speech_url:
            raise SetupError("A speech server needs OPENHER_SPEECH_BASE_URL.")
        key = settings.speech_key.get_secret_value() if settings.speech_key else ""
        return str(settings.speech_url).rstrip("/"), bearer(key)
    provider = PROVIDERS[name]
    if not (key := settings.key(provider)):
        raise SetupError(
            f"Voice, photos or transcription from {provider.title} need {provider.prefix}_API_KEY."
        )
    return settings.base_url(provider).removesuffix("/compatible-mode/v1"), provider.wire.headers(
        key
    )
