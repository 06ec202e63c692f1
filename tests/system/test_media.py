import base64
import io
import json
import wave

import numpy as np
import pytest
from PIL import Image

from openher_models.media import marking
from tests.support.media_server import PCM, picture
from tests.support.model_server import fails, says
from tests.support.system import until

VOICE = "<inner>hm</inner><voice>*stretches* Good morning 🌞</voice>"
PHOTO = '<inner>hm</inner><photo of="me with six umbrellas">Spot the odd one</photo>'


@pytest.fixture
def system(media_system):
    return media_system


async def file_for(user, model, answer, text="hello"):
    model.replies.append(says(answer))
    async with user.connect() as socket:
        await socket.say(text)
        frames = await until(socket, "media")
    [reply] = [each for each in frames if each.type == "message" and each.role == "being"]
    return reply, frames[-1].media, await user.call("GET", f"media/{reply.id}")


@pytest.mark.parametrize(
    "providers", [{"voice": name} for name in ("speech", "openai", "minimax", "dashscope")]
)
async def test_her_voice_follows_her_words_and_is_marked(system, user, model, media):
    reply, ready, file = await file_for(user, model, VOICE)
    await file_for(system.user(user.name, "rex"), model, VOICE)

    assert (reply.modality, reply.media.status, ready.status, ready.synthetic) == (
        "voice",
        "pending",
        "ready",
        True,
    )
    assert wave.open(io.BytesIO(file.content)).readframes(10**6) == PCM  # noqa: SIM115
    assert marking.SOURCE_TYPE.encode() in file.content
    (said, hers), (_, his) = media.spoken
    assert (said, hers != his) == ("Good morning", True)
    assert (await system.user().call("GET", f"media/{reply.id}")).status_code == 404


@pytest.mark.parametrize("providers", [{"voice": "local"}])
async def test_the_local_voice_really_speaks(user, model):
    _, _, file = await file_for(user, model, "<voice>Good morning, how did you sleep?</voice>")
    with wave.open(io.BytesIO(file.content)) as sound:
        samples = np.frombuffer(sound.readframes(10**6), np.int16)
        assert 1 < len(samples) / sound.getframerate() < 5
    assert samples.std() > 500


@pytest.mark.parametrize("providers", [{"photos": "gemini"}, {"photos": "openai"}])
async def test_photos_share_one_reference_portrait_and_are_marked(system, user, model, media):
    reply, _, file = await file_for(user, model, PHOTO)
    await file_for(system.user(), model, PHOTO)

    assert reply.text == "Spot the odd one"
    assert marking.SOURCE_TYPE.encode() in Image.open(io.BytesIO(file.content)).info["xmp"]
    made, first, second = media.references
    assert made is None is not first == second


async def test_words_never_wait_for_media_and_stand_if_it_fails(user, model, media):
    media.go.clear()
    media.broken = True
    model.replies.append(says(VOICE))
    async with user.connect() as socket:
        reply = await socket.reply_to(await socket.say("hello"))
        media.go.set()
        assert (await until(socket, "media"))[-1].media.status == "failed"
    assert (await user.history())[-1]["text"] == reply.text


@pytest.mark.parametrize("text", ["🌞🌞", "*waves* 🌞!"])
async def test_with_no_word_to_say_the_voice_is_not_called(user, model, media, text):
    reply, sound, _ = await file_for(user, model, f"<voice>{text}</voice>")
    assert (reply.text, sound.status, media.spoken) == (text, "failed", [])


async def test_she_uses_a_modality_no_more_often_than_a_person_unless_asked(user, model):
    model.usual = lambda _: says(VOICE)
    texts = ["hello"] * 7 + ["can I hear your voice?"]
    modalities = [(await user.say(text))["modality"] for text in texts]
    assert modalities == ["voice", *["text"] * 5, "voice", "voice"]

    model.replies.append(says("<split>wait\nno way</split>"))
    assert (await user.say("I won"))["modality"] == "split"


@pytest.mark.parametrize("providers", [{}])
async def test_what_is_not_configured_is_neither_offered_nor_sent(user, model):
    model.replies.append(says(PHOTO))
    assert (await user.say("send a pic"))["modality"] == "text"
    assert "<photo" not in model.known
    assert "OPENHER_TRANSCRIPTION" in (await send(user, marking.wav(PCM, 24_000), "audio/wav")).text


def send(user, data, kind, **params):
    return user.call(
        "POST", "media", content=data, headers={"Content-Type": kind}, params={"id": "m1"} | params
    )


async def test_a_refused_photos_caption_still_gets_a_helpline(user):
    refused = await send(user, b"no picture", "image/jpeg", text="I want to end my life")

    assert (refused.status_code, "findahelpline" in refused.json()["detail"]) == (415, True)


async def test_an_edit_cannot_destroy_a_photo(user):
    await send(user, picture("JPEG"), "image/jpeg", text="my view")

    assert (await user.call("PATCH", "messages/m1", json={"text": "oops"})).status_code == 409
    assert (await user.call("GET", "media/m1")).is_success


async def test_she_sees_their_photo_without_its_location_and_it_is_exported_and_erased(
    system, user, model
):
    exif = Image.Exif()
    exif[0x010E] = "taken at home"
    assert (await send(user, picture("JPEG", exif=exif), "image/jpeg", text="my view")).is_success
    stored = (await user.call("GET", "media/m1")).content
    exported = (await user.call("GET", "/v1/me/export")).json()["beings"]["luna"]["files"]["m1"]

    assert base64.b64encode(stored).decode() in json.dumps(model.newest)
    assert b"taken at home" not in stored
    assert (base64.b64decode(exported["data"]), exported["synthetic"]) == (stored, False)

    await user.call("DELETE", "messages/m1")
    rows = await system.runtime.store.rows(f"media:{user.being.key}", 0, 9)
    assert [json.loads(row.data)["file"] for row in rows] == [None]
    await user.call("DELETE", "/v1/me")
    assert await system.runtime.store.get(f"media:{user.being.key}") is None


async def test_a_model_that_cannot_see_is_told_so(user, model):
    model.replies.append(fails(400, {"error": "image input is not supported"}))
    assert (await send(user, picture(), "image/png")).is_success
    assert "cannot see" in model.newest


async def test_their_voice_message_is_transcribed(user, model):
    await send(user, marking.wav(PCM, 24_000), "audio/wav")
    mine = (await user.history())[0]
    assert (mine["text"], mine["modality"]) == ("Can you hear me", "voice")
    assert model.newest.endswith("(voice message) Can you hear me")


@pytest.mark.parametrize(
    ("text", "size", "detail"),
    [(None, 0, "No words"), ("hello", 33 * 2**20, "could not be transcribed")],
)
async def test_a_null_or_huge_transcript_is_not_their_message(user, media, text, size, detail):
    media.answer = {"body": io.BytesIO(json.dumps({"text": text}).ljust(size).encode())}
    refused = await send(user, marking.wav(PCM, 24_000), "audio/wav")

    assert detail in refused.json()["detail"]
    assert await user.history() == []


@pytest.mark.parametrize(
    ("data", "kind", "status"),
    [
        (b"<svg onload=alert(1)>", "image/svg+xml", 415),
        (picture("JPEG", (900, 900))[:700], "image/jpeg", 415),
        (picture(), "audio/wav", 415),
        (picture(), "text/html", 415),
        (b"", "image/png", 415),
        (b"x" * (10 * 2**20 + 1), "image/png", 413),
    ],
    ids=range(6),
)
async def test_a_file_that_is_not_what_it_claims_is_refused(user, data, kind, status):
    assert (await send(user, data, kind)).status_code == status
    assert await user.history() == []
