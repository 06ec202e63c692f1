"""Text to speech. Every voice gives a marked WAV file."""

import asyncio
import base64
import io
import json
import re
import threading
import wave
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, ClassVar, Protocol

import httpx
from websockets.asyncio.client import connect

from openher_language.sentences import split_at_end_marks
from openher_models.chat.streams import batches
from openher_models.http import bearer, is_on_this_machine
from openher_models.hub import fetch
from openher_models.media.marking import wav
from openher_models.media.responses import MediaError, check_size, post
from openher_runtime.errors import Unavailable

_RATE = 24_000
_OTHER_FORMATS = re.compile("json|text|mp3|mp4|mpeg|ogg|opus|aac|flac")  # in a content type
_MAX_INSTRUCTION = 100  # characters that DashScope takes, where a Chinese one counts double
_LEAST_LIKENESS = 0.8  # of what OpenAI's voice said, to her words
_PIPER_NOISE: dict[str | None, float] = {"happy": 0.8, "angry": 0.75, "sad": 0.5, "calm": 0.55}


@dataclass(frozen=True, slots=True)
class Speech:
    text: str
    voice: str
    manner: str  # in words
    emotion: str | None  # happy, sad, angry or calm
    speed: float


class Voice(Protocol):
    name: ClassVar[str]
    # Voice ids by language, then for women and for men.
    cast: ClassVar[dict[str, tuple[list[str], list[str]]]]

    async def speak(self, speech: Speech) -> bytes: ...


@dataclass(frozen=True, slots=True)
class SpeechServer:
    """`POST /audio/speech`, as on Kokoro-FastAPI."""

    name: ClassVar = "speech"
    cast: ClassVar = {
        "en": (
            ["af_heart", "af_bella", "bf_emma", "af_sarah"],
            ["am_michael", "bm_george", "am_adam"],
        ),
        "zh": (["zf_xiaoxiao", "zf_xiaoyi"], ["zm_yunxi", "zm_yunjian"]),
    }
    client: httpx.AsyncClient
    model: str

    async def speak(self, speech: Speech) -> bytes:
        body = {
            "model": self.model,
            "input": speech.text,
            "voice": speech.voice,
            "response_format": "pcm",
            "speed": speech.speed,
            "instructions": speech.manner,
        }
        response = await post(self.client, "the speech server", "/audio/speech", json=body)
        # Some servers ignore the format. Taken for samples, their answer would be loud noise.
        if response.content.startswith(b"RIFF"):
            with wave.open(io.BytesIO(response.content)) as sound:
                if (sound.getnchannels(), sound.getsampwidth()) == (1, 2):
                    return wav(sound.readframes(sound.getnframes()), sound.getframerate())
        elif not _OTHER_FORMATS.search(response.headers["Content-Type"]):
            return wav(response.content, _RATE)
        raise Unavailable("the speech server sent something other than 16-bit mono sound")


@dataclass(frozen=True, slots=True)
class DashScopeVoice:
    name: ClassVar = "dashscope"
    cast: ClassVar = {
        "en": (["Abby_v3.1", "Emily_v3.1"], ["Andy_v3.1", "Eric_v3.1"]),
        "zh": (["longanhuan_v3.1", "longanlingxin_v3.1"], ["xunanchuan_v3.1", "longanyang_v3.1"]),
    }
    client: httpx.AsyncClient
    model: str

    async def speak(self, speech: Speech) -> bytes:
        """Ask for a stream, since a plain answer names an address that we would have to fetch."""
        body = {
            "model": self.model,
            "input": {
                "text": speech.text,
                "voice": speech.voice,
                "format": "pcm",
                "sample_rate": _RATE,
                "rate": speech.speed,
                "instruction": _instruction(speech.manner),
            },
        }
        path = "/api/v1/services/audio/tts/SpeechSynthesizer"
        headers = {"X-DashScope-SSE": "enable", "Accept": "text/event-stream"}
        response = await post(self.client, "DashScope's voice", path, json=body, headers=headers)
        pcm = bytearray()
        last = {}
        for event in [event async for batch in batches(response) for event in batch]:
            output = event.get("output") or {}  # an error has none
            last = {} if output else event
            if output.get("finish_reason") == "stop":
                return wav(bytes(pcm), _RATE)
            pcm += base64.b64decode((output.get("audio") or {}).get("data") or "")
        raise MediaError("DashScope's voice did not finish", json.dumps(last))


def _instruction(manner: str) -> str:
    """As many of the last sentences, which give her mood, as DashScope takes."""
    sentences = split_at_end_marks(manner)
    for start in range(len(sentences)):
        ending = "".join(sentences[start:]).strip()
        if sum(1 if character.isascii() else 2 for character in ending) <= _MAX_INSTRUCTION:
            return ending
    return ""


@dataclass(frozen=True, slots=True)
class MiniMaxVoice:
    name: ClassVar = "minimax"
    cast: ClassVar = {
        "en": (
            ["English_CalmWoman", "English_Upbeat_Woman"],
            ["English_magnetic_voiced_man", "English_Trustworth_Man"],
        ),
        "zh": (["female-tianmei"], ["male-qn-qingse"]),
    }
    client: httpx.AsyncClient
    model: str

    async def speak(self, speech: Speech) -> bytes:
        voice_setting = {"voice_id": speech.voice, "speed": speech.speed}
        if speech.emotion:
            voice_setting["emotion"] = speech.emotion
        body = {
            "model": self.model,
            "text": speech.text,
            "stream": False,
            "voice_setting": voice_setting,
            "audio_setting": {"format": "pcm", "sample_rate": _RATE},
        }
        answer = (await post(self.client, "MiniMax's voice", "/t2a_v2", json=body)).json()
        if status := answer["base_resp"]["status_code"]:
            what = f"MiniMax's voice answered with status {int(status)}"
            raise MediaError(what, json.dumps(answer["base_resp"]))
        return wav(bytes.fromhex((answer.get("data") or {}).get("audio") or ""), _RATE)


@dataclass(frozen=True, slots=True, repr=False)
class OpenAIVoice:
    """The Realtime API: OpenAI's own `/audio/speech` ends on 2027-01-06."""

    name: ClassVar = "openai"
    cast: ClassVar = {
        language: (["marin", "coral", "sage", "shimmer"], ["cedar", "ash", "ballad"])
        for language in ("en", "zh")
    }
    base_url: str
    key: str
    model: str

    async def speak(self, speech: Speech) -> bytes:
        output = {"voice": speech.voice, "format": {"type": "audio/pcm", "rate": _RATE}}
        content = [{"type": "input_text", "text": speech.text}]
        response = {
            "conversation": "none",
            "output_modalities": ["audio"],
            "instructions": f"Read this aloud, word for word. Do not answer. {speech.manner}",
            "input": [{"type": "message", "role": "user", "content": content}],
        }
        url = f"ws{self.base_url.removeprefix('http')}/realtime?model={self.model}"
        pcm = bytearray()
        heard = speech.text
        async with connect(
            url,
            additional_headers=bearer(self.key),
            max_size=2**24,
            proxy=None if is_on_this_machine(url) else True,
        ) as socket:
            session = {"type": "realtime", "audio": {"output": output}}
            await socket.send(json.dumps({"type": "session.update", "session": session}))
            await socket.send(json.dumps({"type": "response.create", "response": response}))
            while True:
                event = json.loads(await socket.recv())
                if event["type"] in ("response.done", "error"):
                    break
                if event["type"] == "response.output_audio.delta":
                    pcm += base64.b64decode(event["delta"])
                    check_size(pcm, "OpenAI's voice")
                elif event["type"] == "response.output_audio_transcript.done":
                    heard = event["transcript"]
        if event.get("response", {}).get("status") != "completed":
            raise MediaError("OpenAI's voice did not finish", json.dumps(event))
        if _likeness(heard, speech.text) < _LEAST_LIKENESS:
            raise Unavailable("OpenAI's voice said something other than her words")
        return wav(bytes(pcm), _RATE)


def _likeness(heard: str, meant: str) -> float:
    """From 0 to 1, whatever the case and punctuation."""
    heard = re.sub(r"\W", "", heard.lower())
    meant = re.sub(r"\W", "", meant.lower())
    return SequenceMatcher(None, heard, meant, autojunk=False).ratio()


class LocalVoice:
    """Piper, which is GPL and so an optional extra. A voice is fetched when it is first used."""

    name: ClassVar = "local"
    cast: ClassVar = {
        "en": (["en_US-ljspeech-medium", "en_GB-cori-high"], ["en_US-john-medium"]),
        "zh": (["zh_CN-huayan-medium"], ["zh_CN-huayan-medium"]),
    }

    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}
        self._one_at_a_time = threading.Lock()

    async def speak(self, speech: Speech) -> bytes:
        return await asyncio.to_thread(self._speak, speech)

    def _speak(self, speech: Speech) -> bytes:
        from piper import PiperVoice, SynthesisConfig

        with self._one_at_a_time:
            if speech.voice not in self._loaded:
                locale, speaker, quality = speech.voice.split("-")
                file = f"{locale[:2]}/{locale}/{speaker}/{quality}/{speech.voice}.onnx"
                folder = fetch("rhasspy/piper-voices", [file, f"{file}.json"])
                self._loaded[speech.voice] = PiperVoice.load(folder / file)
            noise = _PIPER_NOISE.get(speech.emotion)
            config = SynthesisConfig(length_scale=1 / speech.speed, noise_scale=noise)
            chunks = list(self._loaded[speech.voice].synthesize(speech.text, config))
        rate = chunks[0].sample_rate if chunks else _RATE
        return wav(b"".join(chunk.audio_int16_bytes for chunk in chunks), rate)
