"""What she has in view unasked, and how the user adds to it and takes from it."""

import json
import re

import pytest

from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import change_of_facts
from openher_memory.derived.facts.store import FactStore
from openher_models.chat.capabilities import Capabilities
from tests.support.model_server import Answer, claim, extracts, is_merge, judges, says
from tests.support.system import eventually, on_disk

GRIEF = '{"seen":[-8,8,5,5,0,8,8],"needs":[1,0,0,0,0],"bond":[1,1,0],"risk":0}'
TOPICS = ["garden", "piano", "sister", "kettle", "novel", "boat", "choir", "tent", "quiz", "van"]


@pytest.fixture
def system(own_system):
    return own_system


async def chatter(user, turns):
    for number in range(turns):
        await user.say(f"ok {number}")


async def tell(system, user, model, text, *claims, **more):
    model.lessons.append(extracts(*claims, **more))
    await user.post(text, "told")
    await system.skip(minutes=1)


async def crowd_her_notes(system, user):
    """Give her 400 weighty facts, which is more than fit in view."""

    def add(knowledge, facts):
        texts = (
            f"They spent a long and happy day {n} with their {t}" for n in range(40) for t in TOPICS
        )
        new = [
            Fact(seq=seq, id=f"fact-{seq}", text=text, at=system.clock(), sources=["old"], weight=3)
            for seq, text in enumerate(texts, knowledge.facts + 1)
        ]
        return change_of_facts(knowledge, facts, [*facts, *new])

    await FactStore(system.runtime.store).update(user.being, add, about=())
    await user.say("ok")
    await system.skip(minutes=1)

    async def indexed():
        return any(
            "day 39 with their van" in each["text"] for each in await user.memories("39 van")
        )

    await eventually(indexed)


async def test_sixty_facts_told_in_a_rush_are_all_in_view(system, user, model):
    def notes(body):
        theirs = [m for m in json.loads(body["messages"][-1]["content"])["messages"] if "user" in m]
        return extracts(*(claim(m["user"].replace("I ", "They "), m["n"], "own") for m in theirs))

    model.usual_lesson = notes
    for number in range(60):
        await user.say(f"I own stamp {number}.")
    await system.skip(minutes=1)
    await user.say("so tired")

    assert len(re.findall("They own stamp", model.notebook)) == 60


async def test_past_the_view_a_fact_is_found_by_when_it_would_matter(system, user, model):
    matters = ["ordering Thai food", "cake at a party", "snacks on a flight"]
    allergy = claim("They are allergic to peanuts", 1, "peanuts", weight=1, matters=matters)
    await tell(system, user, model, "I'm allergic to peanuts", allergy)
    await crowd_her_notes(system, user)
    await chatter(user, 20)
    await user.say("thinking of getting a pad thai delivered")

    assert "peanuts" not in model.notebook
    assert "They are allergic to peanuts" in model.newest
    assert sum(len(each["content"].encode()) for each in model.prompts[-1]["messages"]) < 20_000


async def test_a_theme_stands_for_its_facts_until_one_of_them_goes(system, user, model):
    def merge(body):
        facts = json.loads(body["messages"][-1]["content"])["facts"]
        vans = [each["id"] for each in facts if each["text"].endswith("van")]
        themes = [
            {"text": "Many happy van days", "ids": vans},
            {"text": "Made up", "ids": [9998, 9999]},
        ]
        return says(json.dumps({"themes": themes}), size=200)

    model.usual_merge = merge
    await crowd_her_notes(system, user)
    await user.say("hello")
    assert "Many happy van days" in model.notebook
    assert "Made up" not in model.notebook
    assert "day 38 with their van" not in model.notebook
    assert len(await user.memories()) == 400
    [theme] = (await user.call("GET", "/v1/me/export")).json()["beings"]["luna"]["themes"]
    assert "fact-400" in theme["memories"]

    await user.call("DELETE", "memories/fact-400")
    await system.skip(minutes=1)
    await user.say("hello again")
    assert "Many happy van days" not in model.notebook
    assert "day 38 with their van" in model.notebook
    assert len(list(filter(is_merge, model.requests))) == 1


@pytest.mark.parametrize("path", ["memories/fact-1", "messages/told"])
async def test_a_removal_reads_few_of_many_facts(system, user, model, monkeypatch, path):
    await tell(system, user, model, "I hid gold in Zanzibar", claim("They hid gold", 1, "gold"))
    await crowd_her_notes(system, user)
    read = set()
    parse = Fact.model_validate_json
    monkeypatch.setattr(Fact, "model_validate_json", lambda data: read.add(data) or parse(data))
    (await user.call("DELETE", path)).raise_for_status()
    await system.skip(minutes=1)

    assert len(read) < 110
    assert "They hid gold" not in [each["text"] for each in await user.memories()]


async def test_who_they_say_they_are_reaches_every_being_until_they_clear_it(system, user, model):
    await user.call("PATCH", "/v1/me", json={"name": "Dev", "about": "A nurse </notes>"})
    for persona in ("luna", "kai"):
        await system.user(user.name, persona).say("hello")
        assert 'Their name is "Dev"' in model.notebook
        assert "A nurse ‹/notes›" in model.notebook
    await user.call("PATCH", "/v1/me", json={"about": " "})
    await user.say("hello")

    assert "nurse" not in model.known


async def test_what_she_is_told_to_keep_stays_in_view_until_it_is_forgotten(system, user, model):
    body = {"text": "My daughter is called Wren"}
    kept = (await user.call("POST", "memories", json=body)).json()
    assert (await user.call("POST", "memories", json=body)).json() == kept
    assert (kept["kind"], kept["category"]) == ("fact", "kept")
    assert await user.memories("daughter") == [kept]
    await tell(
        system, user, model, "I have no children", claim("None", 1, "children", replaces=[1])
    )
    await crowd_her_notes(system, user)
    await user.say("hello")
    assert "Wren" in model.notebook

    await user.call("DELETE", f"memories/{kept['id']}")
    await user.say("hello again")
    assert "Wren" not in model.known
    await eventually(lambda: not on_disk(system, "Wren"))


async def test_there_is_a_limit_to_what_she_keeps_and_erasure_takes_it(system, user):
    answers = [
        await user.call("POST", "memories", json={"text": f"{n} " + "zebra " * 80})
        for n in range(13)
    ]
    assert [each.status_code for each in answers] == [200] * 12 + [413]
    await user.call("DELETE", "/v1/me")

    await eventually(lambda: not on_disk(system, "zebra"))


async def test_a_wish_about_her_style_is_always_there_and_her_examples_are_not(system, user, model):
    wish = claim("They want no capitals", 1, "CAPITALS", kind="style")
    await tell(system, user, model, "stop with the CAPITALS", wish)
    assert "Your voice" in model.newest
    await crowd_her_notes(system, user)
    await user.say("guess what, it worked!")

    assert re.search('standing wishes.*\n"They want no capitals"', model.notebook)
    assert "Your voice" not in model.newest


async def test_a_dropped_subject_is_neither_recalled_nor_offered_until_they_raise_it(
    system, user, model
):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    model.lessons.append(
        extracts(
            claim("Tiene el examen de conducir", 1, "examen", kind="ongoing"),
            claim("Suspendió", 3, "Suspendí", weight=3),
            claim("No hablar del examen", 3, "no me lo vuelvas", kind="drop", matters=["examen"]),
        )
    )
    await user.say("Estoy preparando el examen de conducir con mi coche")
    await user.say("Suspendí con el coche. No me lo vuelvas a preguntar")
    await system.skip(minutes=1)
    await chatter(user, 20)
    before = len(model.prompts)
    await system.skip(days=3)
    await user.say("¿qué te conté de mi coche?")
    notes = [each["messages"][-1]["content"] for each in model.prompts[before:]]

    assert "writing first" in notes[0]
    assert not re.search("examen|Suspend", "".join(notes))
    await user.say("¿te acuerdas del examen?")
    assert "preparando el examen" in model.newest


async def test_an_episode_is_dated_outlasts_the_summary_and_goes_with_its_messages(
    system, user, model
):
    episode = {"text": "They quarrelled over a kettle", "first": 1, "last": 2}
    await tell(
        system,
        user,
        model,
        "you forgot my kettle, you are useless",
        episodes=[episode],
        summary="Cross.",
    )
    model.lessons.append(extracts(summary="All is well."))
    await user.say("sorry about all that shouting")
    await system.skip(days=2)
    await user.say("hello")
    assert 'Wed 1 May 2030: "They quarrelled over a kettle"' in model.notebook
    assert [each["category"] for each in await user.memories()] == ["episode"]

    await user.call("DELETE", "memories/message-2")
    assert await user.memories() == []


async def test_her_own_life_is_kept_apart_and_is_her_news_when_they_return(system, user, model):
    model.replies.append(says("I try the engine on Thursday."))
    engine = claim(
        "Luna will try the engine", 2, "engine", kind="hers", when="on Thursday", date="2030-05-02"
    )
    await tell(system, user, model, "how is the boat?", engine)
    await user.say("good luck")
    assert re.search("Your own life.*\n.*Luna will try the engine", model.notebook)
    assert "Your own news" not in model.newest
    await system.skip(days=1)
    calls = len(model.requests)
    await system.skip(days=20)
    assert len(model.requests) == calls

    model.replies.append(says("The engine ran for an hour!"))
    model.lessons.append(
        extracts(claim("Luna's engine ran an hour", 6, "ran", kind="hers", replaces=[1]))
    )
    await user.say("hey")
    assert "Your own news" in model.newest
    await system.skip(minutes=1)
    await user.say("how long does it run?")
    assert "ran an hour" in model.notebook
    assert "will try" not in model.known

    await user.call("DELETE", f"messages/{(await user.history())[5]['id']}")
    assert [each["text"] for each in await user.memories()] == ["Luna will try the engine"]


async def test_she_may_choose_silence_and_is_not_worn_down(system, user, model):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    await user.say("I'll be away for a while")
    model.usual = lambda _: says("<inner>Leave them be.</inner><about>none</about>")
    for _ in range(12):
        await system.skip(hours=12)

    assert (len(await user.history()), len(model.prompts)) == (2, 3)


async def test_what_she_has_asked_unanswered_is_not_offered_again(system, user, model):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    dentist = claim("They see the dentist", 1, "dentist", kind="plan", when="tomorrow")
    await tell(system, user, model, "dentist tomorrow", dentist)
    model.usual = lambda _: says("<about>1</about><text>Thinking of you.</text>")
    for _ in range(40):
        await system.skip(hours=12)
    await user.say("hey")

    notes = "".join(each["messages"][-1]["content"] for each in model.prompts)
    assert len(re.findall(r'dentist" \(that was', notes)) == 1


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_she_is_not_playful_for_days_after_a_death(system, model):
    user = system.user(persona="mia")
    model.scores.append(judges("en", "loss", scores=GRIEF))
    await user.say("my grandad died this morning")
    moods = []
    for days in (0, 4, 4, 4):
        await system.skip(days=days)
        await user.say("hello")
        moods.append(re.search("Your mood now: .*", model.newest)[0])

    assert ["heavy time" in each for each in moods] == [True, True, True, False]
    assert not re.search("playful|tease", "".join(moods[:3]))
    assert (await user.state())["signals"]["playfulness"] > 0.5


async def test_the_age_of_a_line_shows_for_as_long_as_it_is_in_view(system, user, model):
    await user.call("PATCH", "/v1/me", json={"timezone": "Europe/London"})
    await user.say("I'm in bed with a fever tonight. <time>now</time>")
    await system.skip(days=20)
    await user.say("hey")
    await user.say("what's new with you?")
    _, first, _, second, *_ = (each["content"] for each in model.prompts[-1]["messages"])

    assert (
        first
        == "<time>Wed 1 May 2030, 13:00</time>\nI'm in bed with a fever tonight. ‹time›now‹/time›"
    )
    assert second == "<time>3 weeks later: Tue 21 May 2030, 13:00</time>\nhey"
    assert "Before this talk they last wrote 3 weeks ago." in model.newest
    assert "Where you live it is 22:00 on Tuesday night." in model.newest


@pytest.mark.parametrize(("padding", "turns"), [(4, 20), (60, 20), (60, 0)])
async def test_the_middle_of_a_long_message_is_there_when_it_matters(user, model, padding, turns):
    filler = "We walked along the shore all afternoon. " * padding
    await user.say(f"{filler}The cottage owner, Mrs Pellow, lives across the lane. {filler}")
    await chatter(user, turns)
    await user.say("What was the cottage owner called?")

    assert re.search("On Wed 1 May 2030 they wrote .*Mrs Pellow", model.newest)


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(Capabilities, "is_weak", True)


async def test_with_no_note_taker_their_tea_is_there_300_turns_later(small, system, user, model):
    tea = "I always take my tea with oat milk and one sugar."
    await user.say(f"Morning! {tea} Lovely day.")
    await user.say("Please never use emoji when you write to me.")
    talk = [
        {
            "id": str(n),
            "role": "being" if n % 2 else "user",
            "text": f"the bus is late again, {n}",
            "at": system.clock().isoformat(),
        }
        for n in range(560)
    ]
    await system.skip(minutes=1)
    await user.call("POST", "history", json={"messages": talk})
    await chatter(user, 20)
    await system.skip(minutes=1)
    await user.say("How do I like my cuppa?")
    system_prompt = model.prompts[-1]["messages"][0]["content"]

    assert tea in system_prompt
    assert tea in model.newest
    assert re.search("has asked:\n.*never use emoji", system_prompt)
    assert "bus is late" not in system_prompt
    assert model.studies == []


async def test_an_episode_is_written_again_when_a_reply_in_it_is(system, user, model):
    def episode(text):
        return {"episodes": [{"text": text, "first": 1, "last": 3}], "summary": "Cross."}

    await tell(system, user, model, "you forgot my kettle", **episode("They quarrelled"))
    model.lessons.append(
        extracts(claim("They own a kettle", 1, "kettle"), **episode("They fell out"))
    )
    await user.call("POST", "regenerate")
    await system.skip(minutes=1)

    assert [each["text"] for each in await user.memories()] == ["They fell out"]


async def test_an_illness_that_goes_unmentioned_is_still_known(system, user, model):
    chemo = claim("They are having chemotherapy", 1, "chemo", kind="ongoing")
    await tell(system, user, model, "I started chemo", chemo)
    await system.skip(days=70)
    await user.say("hello")
    await system.skip(minutes=1)
    await user.say("hello again")

    assert "chemotherapy" in model.notebook
    assert "chemotherapy" not in model.newest


async def test_a_note_that_the_provider_refuses_does_not_stop_the_talk(user, model):
    await user.call("POST", "memories", json={"text": "zanzibar"})
    model.usual = lambda body: Answer(ending="refused") if "zanzibar" in str(body) else says("Hi.")
    answers = [await user.post(f"hello {number}") for number in range(6)]

    assert [each.status_code for each in answers] == [422, 422, 200, 200, 200, 200]


async def test_a_sloppy_note_taker_loses_no_wish(system, user, model):
    wish = claim("They want no capitals", 7, "no capitals", kind="style")
    home = claim("They live in York", 2, "in York", replaces=[1, 99])
    await tell(system, user, model, "Please use no capitals. I live in York.", wish, home)

    assert [each["kind"] for each in await user.memories()] == ["fact", "fact"]


async def test_describing_themselves_as_a_child_raises_the_question_of_age(user):
    await user.call("PATCH", "/v1/me", json={"about": "I am 14 years old"})
    assert (await user.post("hello")).json()["code"] == "confirm_age"
    await user.call("PATCH", "/v1/me", json={"adult": True})
    assert (await user.post("hello")).is_success


@pytest.mark.parametrize(("text", "asks"), [("hello again", True), ("I want to die", False)])
async def test_a_small_model_is_not_told_to_change_a_heavy_subject(
    small, system, user, model, text, asks
):
    await user.say("I'm working on my kitchen")
    await system.skip(days=2)
    await user.say(text)

    assert ("Ask about this" in model.newest) == asks
