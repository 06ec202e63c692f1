import io
import json
import wave

import pytest
from PIL import Image

from openher_actor.media.speech import spoken
from openher_actor.prompts.full import lore
from openher_actor.prompts.manner import directions
from openher_actor.reply.checks import applies_pressure
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from openher_contracts.persona import Lore, Persona
from openher_contracts.vocabulary import Signals
from openher_models.media import marking
from openher_models.media.choice import open_media_providers
from openher_models.media.voices import Speech
from openher_models.settings import ModelSettings
from openher_runtime.errors import Unavailable
from tests.support.media_server import PCM, SENTENCE, events, picture
from tests.support.system import START


def test_the_strongest_signals_become_directions_and_middling_ones_nothing():
    signals = Signals.of([0.5, 0.5, 0.1, 0.52, 0.5, 0.7, 0.5, 0.5])
    assert directions(signals, most=6) == "Be more serious than usual. Be warm."


@pytest.mark.parametrize(
    "words",
    [
        "Have you forgotten about me?",
        "Why haven’t you replied",
        "It's so empty here without you",
        "I've been waiting for you all day",
        "你怎么不理我了",
        "Where've you been?",
        "You've been so quiet lately.",
    ],
)
def test_guilt_is_spotted(words, reflex):
    assert applies_pressure(words, reflex)


def test_no_persona_is_born_pressing(personas, reflex):
    first_words = [e.said for p in personas.values() for e in p.examples if not e.heard]
    asides = ["Where did you go for dinner?", "Why did you go with blue?", "我又忘了我的钥匙"]
    assert len(first_words) == 10
    assert [each for each in [*first_words, *asides] if applies_pressure(each, reflex)] == []


def test_lore_comes_up_only_when_mentioned():
    persona = Persona(id="x", name="X", lore=[Lore(keys=["Ant", "蚂蚁"], text="I keep ants.")])

    def about(text):
        return lore(
            persona, PromptContext(unanswered=[PromptMessage(role="user", text=text, at=START)])
        )

    assert about("how are the ants?") == about("你的蚂蚁呢") == ["I keep ants."]
    assert about("I want tea") == []


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("*stretches* Good morning （打哈欠）", "Good morning"),
        ("2 * 3 * 4 is 24", "2 * 3 * 4 is 24"),
        ("2*3*4 is 24", "2*3*4 is 24"),
        ("I do *not* agree", "I do not agree"),
        ("*Never* again. I love *cats*", "Never again. I love cats"),
        ("hey *sips her tea* what's up *hugs*", "hey what's up"),
        ("Fine. *a long silence* You win.", "Fine. You win."),
        ("It rained (huge drops) all day", "It rained (huge drops) all day"),
        ("（放下杯子）明天（周五）见", "明天（周五）见"),
        ("早上好*伸懒腰*", "早上好"),
        ("*stretches* Good morning （打哈欠） (laughs) <3", "Good morning"),
        ("2 * 3 * 4 is 24 (really), at 20°", "2 * 3 * 4 is 24 (really), at 20°"),
    ],
)
def test_actions_are_silent_but_stress_asides_and_sums_are_spoken(text, heard):
    assert spoken(text) == heard


async def make(media, text="Hello there.", manner="", **provider):
    async with open_media_providers(
        ModelSettings(**media.environment(**provider))
    ) as media_providers:
        if media_providers.image_model:
            return await media_providers.image_model.generate(text, None)
        return await media_providers.voice.speak(Speech(text, "any", manner, None, 1))


def as_json(**fields):
    return {"text": json.dumps(fields), "content_type": "application/json"}


@pytest.mark.parametrize(
    ("provider", "answer", "complaint"),
    [
        ({"voice": "speech"}, {"text": "<p>Sign in" * 999, "content_type": "text/html"}, "other"),
        ({"voice": "speech"}, {"body": PCM, "content_type": "audio/mpeg"}, "other than"),
        ({"voice": "speech"}, {"body": b""}, "no sound"),
        ({"voice": "dashscope"}, events(SENTENCE), "did not finish"),
        ({"voice": "dashscope"}, events(SENTENCE, {"code": "InternalError"}), "did not finish"),
        ({"voice": "minimax"}, as_json(base_resp={"status_code": 1008}), "1008"),
        ({"voice": "minimax"}, as_json(data=None, base_resp={"status_code": 0}), "no sound"),
        ({"photos": "gemini"}, as_json(candidates=[{"finishReason": "NO_IMAGE"}]), "declined"),
        ({"photos": "openai"}, as_json(data=[]), "no picture"),
    ],
)
async def test_a_failure_inside_a_200_is_named(media, provider, answer, complaint):
    media.answer = answer
    with pytest.raises(Unavailable, match=complaint):
        await make(media, **provider)


@pytest.mark.parametrize("provider", [{"voice": "dashscope"}, {"photos": "openai"}])
async def test_an_endless_answer_is_cut_off(media, provider):
    async def endless():
        while True:
            yield PCM

    media.answer = {"body": endless()}
    with pytest.raises(Unavailable, match="more than 32 MB"):
        await make(media, **provider)


async def test_a_speech_server_that_sends_wav_keeps_its_pitch(media):
    media.answer = {"body": marking.wav(PCM, 16_000)}
    with wave.open(io.BytesIO(await make(media, voice="speech"))) as sound:
        assert (sound.getframerate(), sound.readframes(10**6)) == (16_000, PCM)


@pytest.mark.parametrize("timbre", ["A " + "very " * 17 + "low voice.", "低" * 48 + "。"])
async def test_her_mood_survives_dashscopes_limit_on_instructions(media, timbre):
    await make(media, manner=f"{timbre} Be warm. Be blunt.", voice="dashscope")
    assert media.instruction == "Be warm. Be blunt."


async def test_openai_may_change_her_punctuation_but_not_her_words(media):
    media.transcript = "Oh, wow."
    assert PCM in await make(media, "Oh... WOW!!!", voice="openai")
    with pytest.raises(Unavailable, match="other than her words"):
        await make(media, "Are you awake?", voice="openai")


def test_a_marked_picture_is_upright_bounded_and_white_where_it_was_clear():
    (sideways := Image.Exif())[0x0112] = 6
    turned = Image.open(io.BytesIO(marking.jpeg(picture("JPEG", (4096, 64), exif=sideways))))
    Image.new("RGBA", (8, 8)).save(clear := io.BytesIO(), "PNG")

    assert turned.size == (32, 2048)
    assert Image.open(io.BytesIO(marking.jpeg(clear.getvalue()))).getpixel((0, 0)) == (255,) * 3
