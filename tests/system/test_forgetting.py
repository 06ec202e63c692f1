"""What the user removes is gone from every store, index, stream and later prompt."""

import asyncio
import json
from datetime import timedelta

import pytest

from openher_runtime.bus import retention
from tests.support.model_server import Answer, claim, extracts, fails, says
from tests.support.system import eventually, on_disk, until

SECRET = "zanzibar"
WARM = '{"seen":[5,6,6,8,0,7,4],"needs":[3,2,1,1,1],"bond":[2,2,2]}'


@pytest.fixture(params=["sqlite", "redis"])
def system_options(request, monkeypatch):
    monkeypatch.setattr(retention, "SWEEP_SECONDS", 0.1)
    url = request.getfixturevalue("own_redis") if request.param == "redis" else None
    return {"redis_url": url, "perception": "model"}


@pytest.fixture
def system(own_system):
    return own_system


async def confide(system, user, model):
    """The secret reaches a fact, the summary, her reply, her thoughts and her style examples."""
    model.scores.extend([says(WARM), says(WARM)])
    model.replies.append(says(f"<inner>{SECRET}, hm</inner><text>{SECRET} sounds lovely</text>"))
    model.replies.append(says(f"<inner>still on {SECRET}</inner><text>Nice bees.</text>"))
    fact = claim(f"They hid gold in {SECRET}", 1, SECRET, kind="identity")
    model.lessons.append(extracts(fact, claim("They keep bees", 3, "bees"), summary=SECRET))
    await user.post(f"I hid the gold in {SECRET}", "m/1")
    await user.say("I keep bees")
    await user.say("ok")  # a reply becomes an example once the turn after it is over
    await system.skip(minutes=1)
    export = (await user.call("GET", "/v1/me/export")).json()["beings"]["luna"]
    assert all(
        SECRET in json.dumps(export[part]) for part in ("messages", "memories", "summary", "genome")
    )


async def assert_she_has_forgotten(system, user, model):
    model.requests.clear()
    await user.say("where did I hide the gold?")
    for _ in range(5):
        await user.say("tell me more about treasure maps")
    await system.skip(minutes=1)
    assert SECRET not in json.dumps(
        [model.requests, await user.memories(), await user.memories(SECRET)]
    )


async def test_a_deleted_message_takes_all_that_was_learned_from_it(system, user, model):
    await confide(system, user, model)
    reply = (await user.history())[1]
    async with user.connect() as talk:
        assert (await user.call("DELETE", "messages/m/1")).json() == {"everos": "not used"}
        assert (await until(talk, "deleted"))[-1].ids == ("m/1", reply["id"])

    await assert_she_has_forgotten(system, user, model)
    assert [each["text"] for each in await user.memories()] == ["They keep bees"]
    assert (await user.post(SECRET, "m/1")).status_code == 409
    await eventually(lambda: not on_disk(system, SECRET))
    async with user.connect(after=0) as talk:
        assert (await talk.receive()).seq == 3
    assert (await user.call("DELETE", "messages/never")).status_code == 404


@pytest.mark.parametrize("kind", ["fact", "message"])
async def test_a_forgotten_memory_is_never_seen_or_learned_again(system, user, model, kind):
    await confide(system, user, model)
    id = (await user.memories(SECRET))[0]["id"] if kind == "fact" else "message-1"
    await user.call("DELETE", f"memories/{id}")

    await assert_she_has_forgotten(system, user, model)
    assert SECRET in (await user.history())[0]["text"]
    assert (await user.call("DELETE", f"memories/{id}")).status_code == 404


async def test_a_corrected_memory_replaces_the_wrong_one(system, user, model):
    await confide(system, user, model)
    id = (await user.memories(SECRET))[0]["id"]
    corrected = await user.call("PATCH", f"memories/{id}", json={"text": "They hid gold in Oslo"})

    assert corrected.json() == (await user.memories("gold"))[0]
    await assert_she_has_forgotten(system, user, model)
    assert "They hid gold in Oslo" in model.notebook

    model.replies.append(says("<inner>Oslo, then</inner><text>Brr.</text>"))
    await user.say("it is cold there")
    await user.call("DELETE", f"memories/{id}")
    await user.say("hello")
    assert "Oslo" not in json.dumps(model.prompts[-1])


async def test_forgetting_a_fact_covers_every_time_it_was_said(system, user, model):
    model.lessons.append(extracts(claim("They have diabetes", 1, "diabetes")))
    for _ in range(3):
        await user.say("I have diabetes, sadly")
    model.replies.append(fails(401))
    await user.post("diabetes again")
    await system.skip(minutes=1)
    [related] = (await user.call("DELETE", "memories/fact-1")).json()["related"]
    assert related["text"] == "diabetes again"
    await user.call("DELETE", f"memories/{related['id']}")
    await user.say("hello")

    assert "diabetes" not in json.dumps([model.prompts[-1], await user.memories("diabetes")])


async def test_forgetting_what_was_often_said_spares_the_rest_of_those_years(system, user, model):
    model.lessons.append(extracts(claim(f"They love {SECRET}", 1, SECRET)))
    await user.say(f"I love {SECRET}")
    await system.skip(minutes=1)
    lines = [("user", f"I love {SECRET}!"), ("being", f"Ah, {SECRET} again")] * 600
    lines += [("being", "Your allotment needs rhubarb")]
    past = [
        {"id": str(number), "role": role, "text": text, "at": system.clock().isoformat()}
        for number, (role, text) in enumerate(lines)
    ]
    (await user.call("POST", "history", json={"messages": past})).raise_for_status()
    (await user.call("DELETE", "memories/fact-1")).raise_for_status()

    assert SECRET not in json.dumps(await user.memories(SECRET))
    assert (await user.memories("rhubarb"))[0]["text"] == "Your allotment needs rhubarb"
    assert len((await system.runtime.store.get(f"conversation:{user.being.key}")).data) < 2000
    export = (await user.call("GET", "/v1/me/export")).json()["beings"]["luna"]
    assert [each["seq"] for each in export["messages"]] == [*range(1, len(past) + 3)]


async def test_a_refused_removal_removes_nothing(system, user, model):
    await user.call("DELETE")
    await confide(system, user, model)
    before = (await user.call("GET", "/v1/me/export")).json()["beings"]["luna"]["genome"]
    await user.call("DELETE", "messages/never")
    await system.skip(minutes=1)

    assert (await user.call("GET", "/v1/me/export")).json()["beings"]["luna"]["genome"] == before


@pytest.mark.parametrize("path", ["", "/v1/me"])
async def test_starting_over_and_erasure_leave_nothing_and_spare_others(system, model, path):
    user, neighbour = system.user("erase@example.org"), system.user()
    newborn = await user.state()
    await confide(system, user, model)
    await neighbour.say("hello")
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    assert (await user.call("DELETE", path)).is_success

    assert (await user.history(), await user.memories(), await user.state()) == ([], [], newborn)
    await system.skip(minutes=1)
    await eventually(lambda: not on_disk(system, SECRET) + on_disk(system, user.name))
    await system.skip(days=9)
    assert (await user.history(), len(await neighbour.history())) == ([], 2)
    await assert_she_has_forgotten(system, user, model)


@pytest.mark.parametrize("path", ["messages/m1", ""])
async def test_work_in_flight_cannot_bring_it_back(system, user, model, path):
    studied, spoken = asyncio.Event(), asyncio.Event()
    lesson = extracts(claim(SECRET, 1, SECRET), summary=SECRET)
    model.lessons.append(Answer([studied, *lesson.steps]))
    await user.post(f"I hid the gold in {SECRET}", "m1")
    await system.skip()
    system.clock.skip(timedelta(seconds=20))
    await eventually(lambda: model.studies)
    model.replies.append(Answer(["<text>About ", spoken, f"{SECRET}</text>"]))
    async with user.connect() as talk:
        await talk.say("say it back to me")
        await until(talk, "delta")
        await user.call("DELETE", path)
        studied.set()
        spoken.set()
        await system.skip(minutes=1)
        await talk.say("hello", "later")
        assert SECRET not in str(await until(talk, "accepted", id="later"))

    assert SECRET not in (await user.call("GET", "/v1/me/export")).text


async def test_regenerating_and_editing_undo_the_last_turn(system, user, model):
    untroubled = system.user()
    for each in (user, untroubled):
        await each.say("hello")
    model.scores.append(says(WARM))
    model.replies.append(says("Shall we take the red kayak?"))
    await user.post("I have a parrot", "m2")
    once = (await user.state())["relationship"]

    again = (await user.call("POST", "regenerate")).json()
    assert (again["reply_to"], (await user.state())["relationship"]) == (["m2"], once)

    edits = [
        await user.call("PATCH", "messages/m2", json={"text": "I have a ferret"}) for _ in "12"
    ]
    await untroubled.say("I have a ferret")
    ours, theirs = await user.state(), await untroubled.state()
    assert edits[0].json() == edits[1].json()
    assert ours["relationship"] == theirs["relationship"]
    assert ours["drives"] == pytest.approx(theirs["drives"], abs=1e-3)

    await user.say("what pet do I have, and which kayak?")
    everything = json.dumps(
        [model.prompts[-1]["messages"][1:-1], await user.memories("parrot kayak")]
    )
    assert [each["text"] for each in await user.history()][2] == "I have a ferret"
    assert "parrot" not in everything
    assert "red kayak" not in everything
    first = (await user.history())[0]["id"]
    assert (await user.call("PATCH", f"messages/{first}", json={"text": "x"})).status_code == 409
    assert (await system.user().call("POST", "regenerate")).status_code == 409


async def test_forgetting_reaches_what_could_not_be_indexed(
    system, user, model, encoder, monkeypatch
):
    async def down(_):
        raise OSError

    monkeypatch.setattr(encoder, "embed_all", down)
    model.lessons.append(extracts(claim("They have lupus", 1, "lupus")))
    await user.say("I have lupus")
    await system.skip(minutes=1)
    model.replies.append(says("Is the lupus any better?"))
    await user.say("ok")
    await user.say("I have lupus.")
    [fact] = await user.memories()
    (await user.call("DELETE", f"memories/{fact['id']}")).raise_for_status()

    await user.say("hello")
    assert "lupus" not in str(model.prompts[-1])
