"""Faults that other companion and memory products have had, tried on ours."""

import asyncio
import json
import re
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from openher_memory.derived.facts.state import Knowledge
from openher_runtime import metrics
from openher_runtime.bus import middleware
from openher_runtime.clock import SimulatedClock
from tests.support.model_server import Answer, claim, extracts, fails, says
from tests.support.servers import nats_server
from tests.support.system import eventually, running_system, until

BEES = claim("They keep bees", 1, "keep bees", kind="identity")
CUT_OFF = '{"facts":[{"text":"They ke'


@pytest.fixture
def embedder():
    """Keywords alone must do."""


@pytest.fixture
def system(own_system):
    return own_system


def starting(at):
    options = {"clock": SimulatedClock(datetime.fromisoformat(at))}
    return pytest.mark.parametrize("system_options", [options], ids=[at])


async def kinds(user):
    return {each["text"]: each["kind"] for each in await user.memories()}


async def knowledge(system, user):
    _, stored = await system.runtime.store.get(f"knowledge:{user.being.key}")
    return Knowledge.model_validate_json(stored)


async def remember(system, user, texts):
    """As yesterday's talk, in which the two take turns."""
    at, roles = (system.clock() - timedelta(days=1)).isoformat(), ("user", "being")
    rows = [{"id": f"p{n}", "role": roles[n % 2], "text": t, "at": at} for n, t in enumerate(texts)]
    (await user.call("POST", "history", json={"messages": rows})).raise_for_status()


async def befriend(user, **profile):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None} | profile)
    await user.say("I played a cello recital at the town hall")


async def outreaches(user):
    return [m for m in await user.history() if m["role"] == "being" and not m["reply_to"]]


async def test_a_move_is_learned_however_little_the_user_writes(system, user, model):
    model.lessons += [
        extracts(claim("They live in Porto", 1, "in Porto", kind="identity")),
        extracts(claim("They live in Graz", 3, "to Graz", kind="identity", replaces=[1])),
        extracts(claim("They like tea", 7, "like tea"), claim("They like plums", 9, "like plums")),
    ]
    await user.say("I live in Porto.")
    await system.skip(minutes=1)
    await system.skip(days=7)
    await user.say("I've moved to Graz.")
    await system.skip(minutes=1)
    await user.say("Which city am I in?")
    assert 'What you know of them: "They live in Graz."' in model.newest

    await user.say("I like tea")
    await user.say("I like plums")
    await system.skip(minutes=1)
    await system.skip(days=1)
    assert await kinds(user) == {
        "They live in Porto": "past",
        "They live in Graz": "fact",
        "They like tea": "fact",
        "They like plums": "fact",
    }


@starting("2027-01-10T12:00Z")
async def test_a_fact_is_timed_by_our_clock_and_takes_no_date_from_the_model(system, user, model):
    model.lessons.append(extracts(claim("They broke a wrist", 1, "my wrist", date="2023-06-01")))
    await user.say("I once broke my wrist.")
    await system.skip(minutes=1)

    [fact] = await user.memories()
    assert (fact["at"][:10], fact["on"]) == ("2027-01-10", None)


@starting("2027-01-12T04:30Z")
async def test_tomorrow_is_the_users_own_however_late_it_is_read(system, user, model):
    exam = claim("They have an exam", 1, "exam", kind="plan", when="tomorrow", date="2027-01-15")
    model.lessons.append(extracts(exam))
    await user.call("PATCH", "/v1/me", json={"timezone": "America/Los_Angeles"})
    await user.say("My exam is tomorrow.")
    await system.skip(days=2)

    [plan] = await user.memories()
    assert (plan["text"], plan["on"]) == ("They have an exam", "2027-01-12")
    assert re.search(r"20:3\d on Monday evening, 11 January 2027", model.newest)


async def test_repeats_filler_and_what_she_recalls_add_no_memory(system, user, model):
    model.lessons.append(extracts(BEES, BEES | {"message": 3}, BEES | {"message": 5}))
    for _ in range(3):
        await user.say("I keep bees")
    await system.skip(minutes=1)
    model.usual = lambda _: says("How are the bees that you keep?", size=99)
    for _ in range(50):
        await user.say("ok")
    await system.skip(days=1)

    assert "They keep bees" in model.newest
    assert await kinds(user) == {"They keep bees": "fact"}
    [study] = model.studies
    assert "Luna" not in json.dumps(study)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Their cousin hates olives", "Their cousin hates olives"),
        ("They hate olives", 'They said: "My cousin hates olives"'),
    ],
)
async def test_what_is_true_of_her_or_a_cousin_is_not_said_of_the_user(
    system, user, model, written, kept
):
    model.replies.append(says("I grew up on an island."))
    islands = [claim("They grew up on an island", n, "on an island") for n in (2, 3)]
    model.lessons.append(extracts(*islands, claim(written, 3, "hates olives")))
    await user.say("hello")
    await user.say("My cousin hates olives.")
    await system.skip(minutes=1)

    assert await kinds(user) == {kept: "fact"}


async def test_a_regenerated_reply_moves_her_drives_once(system, user, model):
    model.replies.append(says("Shall we take the red kayak?"))
    await user.say("I have a parrot")
    once = await user.state()
    (await user.call("POST", "regenerate")).raise_for_status()

    assert (await user.state())["drives"] == pytest.approx(once["drives"], abs=1e-3)
    assert await user.memories("kayak") == []


async def test_reasoning_split_anywhere_reaches_no_client_history_or_voice(
    media_system, model, media
):
    user, text = media_system.user(), "<think>private</think>Morning!"
    splits = [[text[:cut], text[cut:]] for cut in range(1, len(text))]
    answers = [*splits, ["<thi", "nk>private</t", "hink>Morning!"], ["Morning! <", "3"]]
    expected = ["Morning!"] * (len(answers) - 1) + ["Morning! <3"]
    model.replies.extend(map(Answer, answers))
    async with user.connect() as talk:
        for words in expected:
            await talk.say("hello")
            frames = await until(talk, "message", role="being")
            assert "".join(frame.text for frame in frames if frame.type == "delta") == words
        assert [each["text"] for each in await user.history()][1::2] == expected

        model.replies.append(Answer(["<voice><thi", "nk>private</t", "hink>Morning!</voice>"]))
        await talk.say("send me a voice message")
        await until(talk, "media")
    assert [said for said, _ in media.spoken] == ["Morning!"]


async def test_fenced_json_is_read_and_cut_json_is_counted_and_tried_again(system, user, model):
    model.lessons.append(says(f"Here you are:\n```json\n{json.dumps({'facts': [BEES]})}\n```"))
    model.lessons.extend([says(CUT_OFF)] * 2)
    await user.say("I keep bees")
    await system.skip(minutes=1)
    for _ in range(4):
        await user.say("The hives are busy")
    await system.skip(minutes=1)
    assert (await knowledge(system, user)).failures == 1
    for _ in range(4):
        await system.skip(days=1)

    assert (await knowledge(system, user)).studied == 10
    assert await kinds(user) == {"They keep bees": "fact"}
    assert (await user.say("still there?"))["role"] == "being"


async def test_a_phone_that_slept_through_a_reply_gets_it_whole_once_and_in_order(
    system, user, model
):
    second, rest = asyncio.Event(), asyncio.Event()
    model.replies.append(Answer(["<text>One", second, " two", rest, " three</text>"]))
    async with user.connect() as talk:
        await talk.say("hello")
        await until(talk, "delta")
        second.set()
        await until(talk, "delta")
    rest.set()
    await system.skip(minutes=1)

    async with user.connect(after=0) as back:
        replayed = [(await back.receive()).text for _ in range(back.seq)]
    assert replayed == [each["text"] for each in await user.history()] == ["hello", "One two three"]


async def test_a_cursor_from_before_starting_over_is_told_to_reload(user):
    last = await user.say("hello")
    await user.call("DELETE")
    async with user.connect(after=last["seq"]) as back:
        assert (await back.receive()).code == "reload"


async def test_a_device_that_slept_through_a_removal_is_told_to_reload(user):
    first = await user.say("hello")
    async with user.connect() as asleep:
        cursor = {"after": asleep.seq, "revision": asleep.revision}
    await user.say("and another thing")
    async with user.connect(**cursor) as back:
        assert (await back.receive()).text == "and another thing"

    await user.call("DELETE", f"messages/{first['id']}")
    async with user.connect(**cursor) as back:
        assert (await back.receive()).code == "reload"


async def test_a_failed_read_after_a_long_talk_writes_nothing_over_it(system, user, monkeypatch):
    await remember(system, user, ["ok"] * 2 * 195)
    for _ in range(5):
        await user.say("you are wonderful, thank you")
    await system.skip(minutes=1)
    store, key = system.runtime.store, f"genome:{user.being.key}"
    genome, history, state = await store.get(key), await user.history(), await user.state()

    async def failing(name, get=store.get):
        if name == key:
            raise OSError("disk I/O error")
        return await get(name)

    with monkeypatch.context() as patch:
        patch.setattr(middleware, "RETRY_DELAYS", (0.01,))
        patch.setattr(store, "get", failing)
        failed = await user.post("hi", "hi")
    assert (failed.status_code, failed.json()["retryable"]) == (503, True)
    assert await store.get(key) == genome

    assert (await user.post("hi", "hi")).json()["reply_to"] == ["hi"]
    assert (await user.history())[:-2] == history
    as_before = pytest.approx(state["relationship"], abs=0.05)
    assert (await user.state())["relationship"] == as_before
    assert (await system.user().state())["relationship"] != as_before


@starting("2027-03-23T01:30Z")
async def test_on_the_night_the_clocks_change_she_writes_once_at_eight(system, user):
    await befriend(user, timezone="Europe/Vienna", quiet_hours={"start": "22:00", "end": "08:00"})
    await system.skip(days=5)
    await system.skip(hours=4, minutes=28)
    assert await outreaches(user) == []
    await system.skip(minutes=3)
    await system.skip(hours=1)

    [sent] = await outreaches(user)
    local = datetime.fromisoformat(sent["at"]).astimezone(ZoneInfo("Europe/Vienna"))
    assert f"{local:%d %B %H}" == "28 March 08"


async def test_an_outreach_that_has_gone_stale_is_not_sent(system, user, model):
    await befriend(user)
    await system.skip(minutes=1)
    finish = asyncio.Event()
    model.replies.append(Answer([finish, "Old news"]))
    system.clock.skip(timedelta(days=5))
    await eventually(lambda: len(model.prompts) == 2)
    system.clock.skip(timedelta(minutes=25))
    finish.set()
    await system.skip(minutes=0)

    assert await outreaches(user) == []


async def test_a_model_that_asks_to_send_again_gets_one_call_with_two_workers(
    tmp_path, model, own_redis, quick_schedules
):
    again = {"index": 0, "function": {"name": "send_message", "arguments": "{}"}}
    steps = ["<text>How was the recital?</text>", {"choices": [{"delta": {"tool_calls": [again]}}]}]
    clock = SimulatedClock(datetime.fromisoformat("2027-01-10T12:00Z"))
    with nats_server(tmp_path / "nats") as nats:
        shared = {"nats_url": nats.url, "redis_url": own_redis, "secret": "the same on each one"}
        async with AsyncExitStack() as stack:
            for name in "ab":
                worker = running_system(tmp_path / name, model, None, clock=clock, **shared)
                system = await stack.enter_async_context(worker)
            await befriend(user := system.user())
            model.replies.extend([Answer(steps * 30)] * 30)
            await system.skip(days=5)
            await system.skip(hours=1)

            assert (len(await outreaches(user)), len(model.prompts)) == (1, 2)


def tokens_of(request):
    """On the high side: three letters a token, and a token and a half for a Chinese character."""
    text = "".join(message["content"] for message in request["messages"])
    room = request.get("max_tokens") or request["max_completion_tokens"]
    return room + sum(1 / 3 if each.isascii() else 1.5 for each in text)


async def test_after_5000_turns_and_a_failed_summary_all_fits_and_turn_3_is_recalled(
    system, user, model
):
    lines = ["The {}th bus was late again, so I walked", "第{}班车又晚点了，我只好走路回家"]
    texts = [lines[n // 2 % 2].format(n) for n in range(10_000)]
    texts[4] = "My tortoise is called Biscuit"
    model.lessons += [says(CUT_OFF), extracts(summary="The buses are often late.")]
    await remember(system, user, texts)
    await system.skip(minutes=1)
    await system.skip(hours=1)
    await user.say("What is my tortoise called?")

    recent = [message["content"] for message in model.prompts[-1]["messages"][-17:-1]]
    assert all(text in turn for text, turn in zip(texts[-16:], recent, strict=True))
    assert "Biscuit" in model.newest
    assert "The buses are often late." in model.newest
    assert max(map(tokens_of, model.requests)) < 8000


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_pages_of_text_cost_few_calls_and_a_rate_limit_is_waited_out(
    system, user, model, monkeypatch
):
    counted = []
    monkeypatch.setattr(
        metrics.MODEL_CALLS, "add", lambda _, labels: counted.append(labels["outcome"])
    )
    model.lessons += [fails(429, retry_after="60"), extracts(BEES, BEES)]
    await user.say(("I keep bees. " * 800)[:10_000])
    await system.skip(seconds=20)
    await system.skip(minutes=1)
    assert (len(model.studies), await kinds(user)) == (1, {})
    await system.skip(minutes=5)
    await system.skip(days=1)

    assert [each["text"] for each in await user.memories()] == ["They keep bees"]
    assert (len(model.requests), counted) == (4, ["ok", "ok", "model_busy", "ok"])
