"""A turn, from a real WebSocket, over a real nats-server, through every service."""

import asyncio
import json
import re
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

from openher_contracts.bus.commands import ClaimTurn, Reconsider
from openher_contracts.bus.events import EVENTS
from openher_contracts.bus.queries import ReadBackground, ReadProfile
from openher_contracts.vocabulary import Signals
from openher_models.chat.capabilities import LOCAL
from openher_models.chat.providers import Provider
from openher_runtime.bus.topology import TURNS
from tests.support.model_server import FRIENDLY, REPLY, Answer, fails, is_critic, model_server, says
from tests.support.system import eventually, running_system, until


def of(frames, kind):
    return [frame for frame in frames if frame.type == kind]


def newest(prompt):
    return prompt["messages"][-1]["content"]


@pytest.fixture
async def events(system, user):
    """Every event of the user's being, as seen on the bus."""
    seen = []

    async def note(message):
        seen.append((message.subject.rpartition(".")[0], message.data))

    client = system.runtime.bus.client
    subscription = await client.subscribe(f"turn.*.{user.being.key}", cb=note)
    yield seen
    await subscription.unsubscribe()


async def test_a_message_is_accepted_streamed_stored_and_followed_by_her_state(user, model, events):
    async with user.connect() as talk:
        await talk.say("hello", "m1")
        frames = await until(talk, "typing", active=False)

    kinds = list(dict.fromkeys(frame.type for frame in frames))
    assert kinds == ["accepted", "message", "typing", "delta", "state"]
    mine, hers = of(frames, "message")
    assert (mine.seq, mine.id, mine.role, mine.text) == (1, "m1", "user", "hello")
    assert (hers.seq, hers.role, hers.reply_to) == (2, "being", ("m1",))
    assert "".join(delta.text for delta in of(frames, "delta")) == hers.text == "Hello there, you."
    assert "secret" not in repr(frames) + repr(await user.history())
    assert of(frames, "state")[0].relationship.emotional_valence > 0
    assert len(model.requests) - len(model.studies) == 2
    steps = ["received", "recalled", "felt", "replied", "stored"]
    await eventually(lambda: len(events) == 6)
    in_order = [kind for kind, _ in events if kind != "turn.perceived"]
    assert in_order == [f"turn.{step}" for step in steps]


async def test_words_arrive_before_the_model_has_finished(user, model):
    rest = asyncio.Event()
    model.replies.append(Answer(["<inner>hm</inner><text>Well, ", "first", rest, " then</text>"]))
    async with user.connect() as talk:
        id = await talk.say("hello")
        await until(talk, "delta")
        rest.set()
        assert (await talk.reply_to(id)).text == "Well, first then"


async def test_every_device_sees_the_conversation_and_nobody_else_does(system, user, model):
    stranger, other_persona = system.user(), system.user(user.name, "kai")
    async with user.connect() as phone, user.connect() as laptop, stranger.connect() as outside:
        await phone.say("my secret is marmalade")
        on_phone, on_laptop = await until(phone, "state"), await until(laptop, "state")
        await outside.say("hi")
        overheard = await until(outside, "state")
    await other_persona.say("hi")

    assert of(on_phone, "message") == of(on_laptop, "message")
    assert "marmalade" not in repr([overheard, model.prompts[1:], await other_persona.history()])


async def test_a_burst_gets_one_reply_and_a_message_mid_reply_gets_the_next(user, model):
    begin, finish = asyncio.Event(), asyncio.Event()
    reply = Answer([begin, "<text>No way", finish, "!</text>"])
    model.usual = lambda body: Answer([begin, FRIENDLY]) if is_critic(body) else reply
    async with user.connect() as talk:
        burst = [await talk.say(text) for text in ("guess what", "the bakery called", "I'm hired")]
        await until(talk, "message", id=burst[-1])
        begin.set()
        await until(talk, "delta")
        late = [await talk.say("I start Monday"), await talk.say("at five")]
        await until(talk, "message", id=late[-1])
        finish.set()
        first, second = await talk.reply_to(burst[0]), await talk.reply_to(late[0])

    assert (first.reply_to, second.reply_to) == (tuple(burst), tuple(late))
    assert len(model.prompts) <= 3  # the first message may have had a draft of its own
    assert newest(model.prompts[-2]).endswith("guess what\nthe bakery called\nI'm hired")
    assert "No way!" in model.prompts[-1]["messages"][-2]["content"]


async def test_a_message_sent_while_she_is_still_thinking_joins_the_same_reply(user, model):
    model.replies.append(Answer(["<inner>hm", asyncio.Event()]))
    async with user.connect() as talk:
        first = await talk.say("guess what")
        await eventually(lambda: model.prompts)
        second = await talk.say("I'm hired")
        assert (await talk.reply_to(first)).reply_to == (first, second)


async def test_a_flood_is_stored_in_order_and_each_message_answered_once(user):
    async with user.connect() as talk:
        ids = [await talk.say(f"message {number}") for number in range(60)]
        await talk.reply_to(ids[-1])

    history = await user.history()
    assert [each["id"] for each in history if each["role"] == "user"] == ids
    assert [id for each in history for id in each["reply_to"]] == ids
    assert [each["seq"] for each in history] == list(range(1, len(history) + 1))


async def test_one_slow_being_does_not_hold_up_another(system, user, model):
    finish = asyncio.Event()
    model.replies.append(Answer(["<text>So", finish, "rry</text>"]))
    async with user.connect() as slow:
        id = await slow.say("hello")
        await until(slow, "delta")
        assert (await system.user().say("hello"))["role"] == "being"
        finish.set()
        assert (await slow.reply_to(id)).text == "Sorry"


async def test_a_reply_finishes_without_the_socket_and_is_replayed_after(user, model):
    finish = asyncio.Event()
    model.replies.append(Answer(["<text>One", finish, " two</text>"]))
    async with user.connect() as talk:
        await talk.say("hello")
        await until(talk, "delta")
    async with user.connect(after=1) as back:
        assert (await back.receive()).active
    finish.set()

    async def answered():
        return len(await user.history()) == 2

    await eventually(answered)
    async with user.connect(after=1) as back:
        assert (back.seq, (await back.receive()).text) == (2, "One two")
    async with user.connect(after=99) as ahead:
        assert (await ahead.receive()).code == "reload"


async def test_the_same_id_is_the_same_message(user, model):
    first, again = await user.post("hello", "m1"), await user.post("changed", "m1")
    await user.say("and another")

    assert first.json() == again.json()
    assert [each["text"] for each in await user.history()][::2] == ["hello", "and another"]
    assert len(model.prompts) == 2
    assert (await user.post("hello", first.json()["id"])).json()["code"] == "id_taken"


async def test_events_delivered_twice_change_nothing(system, user, model, events):
    await user.say("hello")
    await user.say("how are you?")
    bus, store, key = system.runtime.bus, system.runtime.store, user.being.key

    async def stored():
        return [await store.get(f"{name}:{key}") for name in ("conversation", "genome", "longing")]

    async def drained():
        return all(each.done is None for each in await bus.retention.queues(TURNS))

    await eventually(drained)
    before, kinds = await stored(), EVENTS
    for kind, data in list(events):
        await bus.publish(kinds[kind].model_validate_json(data))
    await eventually(drained)

    assert await stored() == before
    assert len(model.prompts) == 2


@pytest.mark.parametrize(
    "answer", [fails(401), says("I cannot say."), says('{"seen":[1,2]}'), Answer([60])]
)
async def test_the_reflex_steps_in_for_a_failing_critic_and_says_so(user, model, events, answer):
    model.scores.append(answer)
    await user.say("shut up, you useless idiot, I hate you")
    await eventually(lambda: "turn.perceived" in dict(events))

    reading = json.loads(dict(events)["turn.perceived"])["reading"]
    assert reading["source"] == "reflex"
    assert reading["perception"]["conflict_level"] > 0.4


async def test_the_models_perception_reaches_the_relationship(user, model, events):
    model.scores.append(
        says(
            'Sure:\n```json\n{"seen":[-9,0,9,5,99,0,0],"needs":[0,0,0,-3,0],"bond":[0,-3,-3]}\n```'
        )
    )
    await user.say("lovely weather")

    assert json.loads(dict(events)["turn.perceived"])["reading"]["source"] == "model"
    assert -0.1 < (await user.state())["relationship"]["emotional_valence"] < -0.05


async def test_she_knows_the_users_time_and_how_long_they_were_away(system, user, model):
    async with user.connect(timezone="Asia/Seoul") as talk:
        await talk.reply_to(await talk.say("hello"))
    system.clock.skip(timedelta(days=3))
    await user.say("back again")

    hour = (system.clock().hour + 9) % 24
    assert f"For them it is {hour:02}:" in newest(model.prompts[1])
    assert "They last wrote 3 days ago." in newest(model.prompts[1])


async def test_an_early_fact_is_recalled_long_after_it_left_the_prompt(user, model):
    await user.say("no sugar in my coffee, ever")
    await user.say("我的猫叫豆包")
    for number in range(24):
        await user.say(f"the {number}th bus went past. " + "Traffic was slow. " * 20)
    await user.say("how do I take my coffee?")
    await user.say("你记得我的猫吗")
    await user.say("nice sunset tonight")

    coffee, cat, sunset = model.prompts[-3:]
    assert "no sugar in my coffee" in newest(coffee)
    assert "豆包" in newest(cat)
    assert "no sugar" not in json.dumps(sunset)
    assert max(len(json.dumps(prompt)) for prompt in model.prompts) < 16_000


async def test_state_can_be_read_before_meeting_and_hunger_grows_in_absence(system, user):
    assert set((await user.state())["signals"]) == set(Signals.model_fields)
    await user.say("hello")
    together = await user.state()
    system.clock.skip(timedelta(hours=12))

    assert (await user.state())["drives"]["connection"] > together["drives"]["connection"] + 0.05


async def test_the_same_turn_runs_on_redis_with_one_model_call(tmp_path, own_redis):
    options = {"redis_url": own_redis, "perception": "reflex"}
    # A model of its own: the shared one also gets the shared system's background work.
    async with model_server() as model, running_system(tmp_path, model, None, **options) as system:
        user = system.user()
        await user.say("hello")
        await user.say("again")

        assert [each["role"] for each in await user.history()] == ["user", "being"] * 2
    assert len(model.requests) == 2
    assert not (tmp_path / "state.db").exists()


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_the_manuals_diagram_has_every_event_and_request_of_a_turn(own_system, model):
    user, client, seen = own_system.user(), own_system.runtime.bus.client, Counter()
    requests = {
        each.kind: each.__name__ for each in (ReadBackground, ReadProfile, ClaimTurn, Reconsider)
    }
    drafting, judged = asyncio.Event(), asyncio.Event()
    model.scores.append(Answer([drafting, FRIENDLY]))
    model.replies.append(Answer([judged, REPLY]))

    async def note(message):
        subject = message.subject.removesuffix(f".{user.being.key}")
        seen[requests.get(subject.removeprefix("ask."), subject)] += 1

    async with user.connect() as talk:
        for subject in ("turn.>", "ask.>"):
            await client.subscribe(subject, cb=note)
        id = await talk.say("hello")
        await eventually(lambda: model.prompts)
        drafting.set()
        await eventually(lambda: seen["Reconsider"])
        judged.set()
        await talk.reply_to(id)
        await own_system.skip(seconds=0)

    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    events = set(re.findall(r"\w-\)\w+: (\S+)", page))
    assert seen == Counter(
        [*events, *re.findall(r"->>\w+: ([A-Z][a-z]+[A-Z]\w+|Reconsider\b)", page)]
    )


@pytest.fixture
def as_if_local(monkeypatch):
    monkeypatch.setattr(Provider, "assumed", lambda *_: LOCAL)


async def test_the_local_model_reads_ahead_all_but_the_next_message(as_if_local, own_system, model):
    user = own_system.user()
    for number in range(17):  # the history moves on before the last
        await user.say(f"remark {number}")
        await eventually(lambda n=number: len(model.prompts) == 2 * (n + 1))

    for ahead, after in zip(model.prompts[1:-1:2], model.prompts[2::2], strict=True):
        assert ahead["max_tokens"] == 5
        assert ahead["messages"][:-1] == after["messages"][:-1]
