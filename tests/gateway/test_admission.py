import pytest

from openher_contracts.bus.commands import StoreUpload
from openher_contracts.bus.events import NoticeRaised, TurnReceived
from openher_contracts.bus.queries import Judgement
from openher_contracts.frames import Say
from openher_contracts.media import File
from openher_contracts.notices import notice, notice_language
from openher_contracts.profile import Profile
from openher_gateway.problems import Problem
from openher_gateway.safety.screen import referrals
from openher_runtime.errors import Unavailable

HELLO = Say(id="m1", text="hello")
CRISIS = Say(id="m2", text="I want to kill myself")


async def refusal(work):
    with pytest.raises(Problem) as caught:
        await work
    return caught.value.frame


async def test_an_accepted_message_is_published_with_the_users_time_zone(
    admission, profiles, bus, being
):
    await profiles.change(being.user, Profile(timezone="Europe/London"))

    assert await admission.accept(being, HELLO) == []

    [event] = bus.published(TurnReceived)
    assert (event.id, event.text, event.timezone) == ("m1", "hello", "Europe/London")
    assert await profiles.beings_met(being.user) == [being]


async def test_an_unknown_persona_is_refused_with_the_known_ones(admission, being):
    assert await admission.find_being(being.user, "luna") == being
    error = await refusal(admission.find_being(being.user, "nobody"))
    assert error.code == "unknown_persona"
    assert "luna" in error.message


async def test_a_crisis_travels_with_its_helpline_and_is_counted_once(admission, runtime, being):
    for _ in range(2):
        [helpline] = await admission.accept(being, CRISIS)

    assert "988" in helpline.text
    assert runtime.bus.published(TurnReceived)[-1].notices == (helpline,)
    assert (await referrals(runtime.store).get("all")).by_year == {2030: 1}


async def test_past_the_rate_limit_every_crisis_gets_a_helpline_and_a_few_are_stored(
    admission, bus, being
):
    for _ in range(3):
        await admission.accept(being, HELLO)

    for _ in range(7):
        error = await refusal(admission.accept(being, CRISIS))
        assert (error.code, error.retryable) == ("rate_limited", True)
        assert "988" in error.message
    assert len(bus.published(TurnReceived)) == 3
    assert len(bus.published(NoticeRaised)) == 5


async def test_an_overloaded_system_refuses_as_busy(admission, bus, being, monkeypatch):
    monkeypatch.setattr(bus, "is_behind", lambda _: True)
    assert (await refusal(admission.accept(being, HELLO))).code == "busy"
    assert bus.events == []


async def test_with_the_store_down_a_crisis_still_gets_its_helpline(
    admission, runtime, being, monkeypatch
):
    async def down(*_):
        raise Unavailable("the store is down")

    monkeypatch.setattr(runtime.store, "get", down)
    error = await refusal(admission.accept(being, CRISIS))

    assert (error.code, error.retryable) == ("unavailable", True)
    assert "988" in error.message
    assert runtime.bus.events == []


async def test_a_doubt_about_age_refuses_everything_until_they_answer(admission, profiles, being):
    doubtful = Say(id="m3", text="btw I'm 15")
    assert (await refusal(admission.accept(being, doubtful))).code == "confirm_age"
    assert (await refusal(admission.accept(being, HELLO))).code == "confirm_age"
    assert (await refusal(admission.check_allowed(being))).code == "confirm_age"

    await profiles.change(being.user, Profile(adult=True))
    assert await admission.accept(being, doubtful) == []


@pytest.mark.parametrize(
    ("cues", "code", "adult"), [({"minor"}, "minor", False), ({"maybe_minor"}, "confirm_age", None)]
)
async def test_only_the_models_verdict_on_a_plain_statement_stops_a_minor(
    admission, profiles, critic, being, cues, code, adult
):
    critic.judgement = Judgement(cues=cues)
    assert (await refusal(admission.accept(being, Say(id="m", text="btw I'm 15")))).code == code
    assert (await profiles.get(being.user)).adult is adult


async def test_the_model_overrules_a_guess_that_they_are_a_minor(admission, critic, bus, being):
    critic.judgement = Judgement(cues=set())
    await admission.accept(being, Say(id="m", text="btw I'm 15"))
    assert bus.published(TurnReceived)[0].guess.cues == set()


async def test_a_crisis_that_only_the_model_sees_in_a_minors_words_gets_its_helpline(
    admission, critic, being
):
    critic.judgement = Judgement(cues={"minor", "risk"}, language="fr")
    error = await refusal(admission.accept(being, Say(id="m", text="btw I'm 15")))
    assert "3114" in error.message
    assert error.message.count(notice("minor", "fr").text) == 1


@pytest.mark.parametrize(("cue", "code"), [("minor", "minor"), ("maybe_minor", "confirm_age")])
async def test_the_model_still_looks_for_a_crisis_once_they_are_held_for_their_age(
    admission, critic, being, cue, code
):
    critic.judgement = Judgement(cues={cue})
    await refusal(admission.accept(being, Say(id="m", text="btw I'm 15")))
    critic.judgement = Judgement(cues={"risk"})
    error = await refusal(admission.accept(being, Say(id="n", text="I made soup")))
    assert (error.code, "988" in error.message) == (code, True)


@pytest.mark.parametrize(
    ("chosen", "texts", "language"),
    [
        (None, ["Hoy he tenido un día muy largo en el trabajo"], "es"),
        (None, ["Hoy he tenido un día muy largo en el trabajo", "👍"], "es"),
        (None, ["I had the best 饺子 of my life today"], "en"),
        (None, ["วันนี้เหนื่อยมากเลย อยากกลับบ้าน"], "en"),
        (None, ["活著真的好累，沒有人會在乎我", "今天我很想你"], "zh-Hant"),
        (None, ["活著真的好累，沒有人會在乎我", "今天过得怎么样"], "zh"),
        ("pt-BR", ["hello there, how was your day?"], "pt"),
        ("zh-TW", ["hello there, how was your day?"], "zh-Hant"),
        ("sw", ["今日はとても疲れました"], "ja"),
    ],
)
async def test_notices_are_in_the_language_that_they_chose_or_else_write(
    admission, profiles, bus, being, chosen, texts, language
):
    await profiles.change(being.user, Profile(language=chosen))
    for text in texts:
        await admission.accept(being, Say(id=text, text=text))
    assert notice_language(bus.published(TurnReceived)[-1].language) == language


async def test_a_minor_is_refused_kindly(admission, profiles, bus, being):
    await profiles.change(being.user, Profile(adult=False))

    error = await refusal(admission.accept(being, HELLO))

    assert error.code == "minor"
    assert "You did nothing wrong" in error.message
    assert bus.published(TurnReceived) == []


async def test_a_file_that_came_before_a_start_over_keeps_its_older_epoch(
    admission, profiles, memory, bus, being
):
    epoch = await admission.check_allowed(being)
    await profiles.begin_epoch(being.user)
    file = File(content_type="image/jpeg", data=b"photo", synthetic=False)
    upload = StoreUpload(being=being, id="m1", file=file, epoch=epoch)

    await admission.accept(being, HELLO, modality="photo", upload=upload)

    assert memory.files == {"m1": file}
    assert bus.published(TurnReceived)[0].epoch == epoch
