"""Facts, foresight and recall, through the real services."""

import json
from datetime import timedelta

import pytest

from openher_models.embeddings import HostedEmbedder
from openher_models.http import http_client
from tests.support.everos import embedding_server
from tests.support.model_server import claim, extracts, fails, says
from tests.support.system import running_system


@pytest.fixture
def system(own_system):
    return own_system


async def small_talk(user, turns):
    for number in range(turns):
        await user.say(f"ok {number % 2 * 'then'}")


async def test_a_newer_fact_replaces_an_older_which_stays_as_the_past(system, user, model):
    model.lessons.append(extracts(claim("They live in Porto", 1, "in Porto", kind="identity")))
    await user.post("I live in Porto.", "porto")
    await system.skip(days=7)
    await small_talk(user, 20)
    model.lessons.append(
        extracts(
            claim("They live in Graz", 43, "moved to Graz", kind="identity", replaces=[1]),
            claim("They like tea", 43, "like tea"),
            claim("They like plums", 43, "like plums"),
            summary="They have moved house.",
        )
    )
    await user.say("I've moved to Graz. I like tea, and I like plums.")
    await system.skip(days=1)
    await user.say("Which city do I live in?")

    kinds = {each["text"]: each["kind"] for each in await user.memories()}
    assert kinds == {
        "They live in Porto": "past",
        "They live in Graz": "fact",
        "They like tea": "fact",
        "They like plums": "fact",
    }
    assert (await user.memories("where do I live?"))[0]["text"] == "They live in Graz"
    assert "They live in Graz" in model.notebook
    assert "Porto" not in model.notebook
    assert "They have moved house." in model.notebook
    assert '"I live in Porto." (only your note "They' in model.newest
    await user.say("Did I use to live in Porto?")
    assert "They live in Porto (since updated" in model.newest


async def test_only_what_the_user_said_is_kept_once_and_with_no_invented_date(system, user, model):
    model.replies.append(says("I grew up on an island."))
    model.lessons.append(
        extracts(
            claim("They grew up on an island", 2, "on an island"),
            claim("They own a yacht", 1, "my yacht"),
            claim("They are fine", 7, "ok"),
            claim("They keep bees", 1, "keep bees"),
            claim("They keep bees.", 3, "keep bees"),
            claim("They once broke a wrist", 5, "broke my wrist", when="once", date="2023-06-01"),
            {"text": 5},
        )
    )
    for text in ("I keep bees", "I keep bees", "I once broke my wrist.", "ok"):
        await user.say(text)
    await system.skip(minutes=1)
    await small_talk(user, 50)
    await system.skip(minutes=1)

    found = {each["text"]: (len(each["sources"]), each["on"]) for each in await user.memories()}
    assert found == {"They keep bees": (2, None), "They once broke a wrist": (1, None)}
    assert len(model.studies) == 1


async def test_calls_stay_under_the_budget_however_the_user_pauses(system, user, model):
    for number in range(20):
        await user.say(f"I planted tomato number {number} today")
        await system.skip(hours=1)
    assert 2 < 2 + len(model.studies) / 20 < 2.3


async def test_garbage_is_retried_a_few_times_and_harms_nothing(system, user, model):
    model.lessons.extend([says('{"facts":[{"text":"They ke'), fails(401)])
    model.lessons.append(
        says("Here:\n```json\n" + "".join(extracts(claim("They keep bees", 1, "bees")).steps))
    )
    await user.say("I keep bees at home")
    for _ in range(6):
        await system.skip(hours=2)

    assert [each["text"] for each in await user.memories()] == ["They keep bees"]
    assert len(model.studies) == 3


@pytest.mark.parametrize("by_model", [False, True])
async def test_a_plan_comes_up_on_the_users_own_day_and_closes_once_answered(
    system, user, model, by_model
):
    if by_model:
        exam = claim(
            "They have an exam", 1, "exam", kind="plan", when="tomorrow", date="2030-05-03"
        )
        model.lessons.append(extracts(exam))
    await user.call("PATCH", "/v1/me", json={"timezone": "America/Los_Angeles"})
    await system.skip(hours=16, minutes=30)  # 2 May in UTC, and 21:30 on 1 May for them
    await user.say("My exam is tomorrow.")
    await system.skip(days=2)

    [plan] = await user.memories()
    assert (plan["kind"], plan["on"]) == ("plan", "2030-05-02")
    assert (await user.state())["relationship"]["pending_foresight"] > 0.5

    model.replies.append(says("How did the exam go?"))
    await user.say("hey")
    assert "(that was yesterday)" in model.newest
    await user.say("Shaky.")
    assert "bring up one of these" not in model.known
    await system.skip(minutes=1)
    assert (await user.memories())[0]["kind"] == "fact"
    assert (await user.state())["relationship"]["pending_foresight"] == 0


async def test_an_outreach_asks_about_the_plan_that_is_due(system, user, model):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    await user.say("I have an interview tomorrow")
    await system.skip(minutes=1)
    await system.skip(days=2)

    assert '"I have an interview tomorrow" (that was yesterday)' in model.newest
    assert "writing first" in model.newest


def past(system, *rows):
    return [
        {
            "id": f"p{n}",
            "role": role,
            "text": text,
            "at": (system.clock() - timedelta(days)).isoformat(),
        }
        for n, (days, role, text) in enumerate(rows)
    ]


async def test_recall_understands_i_you_and_last_week(system, user):
    rows = past(
        system,
        (40, "user", "My favourite film is Stalker"),
        (30, "being", "My favourite film is Paddington"),
        (7, "user", "The boiler broke and flooded the hall"),
    )
    await user.call("POST", "history", json={"messages": rows})

    async def best(query):
        return (await user.memories(query))[0]["sources"]

    assert await best("what is my favourite film?") == ["p0"]
    assert await best("what is your favourite film?") == ["p1"]
    assert await best("what did I tell you last week?") == ["p2"]
    assert await user.memories("quantum chromodynamics") == []


async def test_a_providers_embeddings_rebuild_the_index_and_their_failure_costs_no_turn(
    tmp_path, model
):
    async with running_system(tmp_path, model, None) as system:
        await system.user("a").say("I keep bees")
    async with embedding_server() as url, http_client(f"{url}/v1", {}) as http:
        embedding_model = HostedEmbedder("hashed", http)
        async with running_system(tmp_path, model, None, embedding_model=embedding_model) as system:
            assert (await system.user("a").memories("bees"))[0]["text"] == "I keep bees"
            http.base_url = f"{url}/gone"
            await system.user("a").say("and how are the bees?")
            assert (await system.user("a").memories("bees"))[0]["text"] == "I keep bees"
    assert len(list((tmp_path / "index").iterdir())) == 1


async def test_a_broken_row_is_named_and_nothing_is_stored_by_halves(system, user):
    rows = past(system, *[(9, "user", "x" * 9000)] * 150)
    for fault in (
        {"role": "robot"},
        {"at": "yesterday"},
        {"at": "0001-01-01T00:00:00Z"},
        {"at": "2999-01-01T00:00:00Z"},
        {"text": " "},
        {"id": "p0"},
    ):
        broken = [*rows[:140], rows[140] | fault, *rows[141:]]
        response = await user.call("POST", "history", json={"messages": broken})
        assert (response.status_code, "messages.140" in response.json()["detail"]) == (422, True)
    assert await user.history() == []

    answers = [(await user.call("POST", "history", json={"messages": rows})).json() for _ in "12"]
    assert answers == [{"imported": 150, "already_known": 0}, {"imported": 0, "already_known": 150}]
    assert len(await user.history()) == 150


async def test_old_messages_imported_later_do_not_push_out_the_present(system, user, model):
    await user.say("I am making soup")
    rows = past(system, *[(400, "user", f"ancient remark {n}") for n in range(100)])
    await user.call("POST", "history", json={"messages": rows})
    await user.say("it is ready")

    prompt = json.dumps(model.prompts[-1])
    assert ("making soup" in prompt, "ancient" in prompt) == (True, False)
