"""Which media providers to use. Each costs money or memory, so none is used unless it is named."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

import httpx

from openher_models.chat.providers import PROVIDERS
from openher_models.http import bearer, http_client
from openher_models.media import photos, voices
from openher_models.media.transcription import Transcriber
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError

_ClientFor = Callable[[str], httpx.AsyncClient]  # takes a provider's name


@dataclass(frozen=True, slots=True)
class MediaProviders:
    voice: voices.Voice | None = None
    image_model: photos.ImageModel | None = None
    transcriber: Transcriber | None = None


class _Endpoint(NamedTuple):
    url: str
    headers: dict[str, str]


@asynccontextmanager
async def open_media_providers(settings: ModelSettings) -> AsyncIterator[MediaProviders]:
    async with AsyncExitStack() as stack:

        def client_for(name: str) -> httpx.AsyncClient:
            client = http_client(*_endpoint(settings, name))
            stack.push_async_callback(client.aclose)
            return client

        yield MediaProviders(
            voice=_voice(settings, client_for),
            image_model=_image_model(settings, client_for),
            transcriber=_transcriber(settings, client_for),
        )


def _voice(settings: ModelSettings, client_for: _ClientFor) -> voices.Voice | None:
    model = settings.voice_model
    match settings.voice:
        case "dashscope":
            client = client_for("dashscope")
            return voices.DashScopeVoice(client, model or "qwen-audio-3.1-tts-flash")
        case "minimax":
            return voices.MiniMaxVoice(client_for("minimax"), model or "speech-2.8-turbo")
        case "speech":
            return voices.SpeechServer(client_for("speech"), model or "kokoro")
        case "openai":
            url = _endpoint(settings, "openai").url.partition("?")[0]
            key = settings.key(PROVIDERS["openai"])
            return voices.OpenAIVoice(url, key, model or "gpt-realtime-2.1-mini")
        case "local" if not find_spec("piper"):
            raise SetupError(
                'This voice is an extra: `make run EXTRA=voice`, or `pip install ".[voice]"`.'
            )
        case "local":
            return voices.LocalVoice()
    return None


def _image_model(settings: ModelSettings, client_for: _ClientFor) -> photos.ImageModel | None:
    model = settings.photo_model
    match settings.photos:
        case "gemini":
            return photos.GeminiImageModel(client_for("gemini"), model or "gemini-nano-banana-2.1")
        case "openai":
            return photos.OpenAIImageModel(client_for("openai"), model or "gpt-image-2.6-flare")
    return None


def _transcriber(settings: ModelSettings, client_for: _ClientFor) -> Transcriber | None:
    model = settings.transcription_model
    match settings.transcription:
        case "openai":
            return Transcriber(client_for("openai"), model or "gpt-transcribe")
        case "speech":
            return Transcriber(client_for("speech"), model or "whisper-1")
    return None


def _endpoint(settings: ModelSettings, name: str) -> _Endpoint:
    if name == "speech":
        if not settings.speech_url:
            raise SetupError("A speech server needs OPENHER_SPEECH_BASE_URL.")
        key = settings.speech_key.get_secret_value() if settings.speech_key else ""
        return _Endpoint(str(settings.speech_url).rstrip("/"), bearer(key))
    provider = PROVIDERS[name]
    key = settings.key(provider)
    if not key:
        raise SetupError(
            f"Voice, photos or transcription from {provider.title} need {provider.prefix}_API_KEY."
        )
    url = settings.base_url(provider).removesuffix("/compatible-mode/v1")
    return _Endpoint(url, settings.headers(provider))
