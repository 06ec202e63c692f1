import asyncio
import json
import random
from contextlib import suppress
from datetime import timedelta

import psutil
import pytest
from websockets import ConnectionClosed

from openher_client import converse
from openher_contracts.bus.events import TurnFelt
from openher_runtime.bus import middleware
from tests.support.model_server import FRIENDLY, REPLY, Answer, fails, is_critic, says
from tests.support.servers import nats_process
from tests.support.system import User, eventually, running_system, until


@pytest.mark.parametrize(
    ("answers", "code", "cause"),
    [
        ([fails(401)], "model_auth", "OPENAI_API_KEY"),
        ([fails(500)] * 3, "model_unavailable", "not answering"),
        ([Answer([60])], "model_timeout", "silent"),
        (
            [says("<inner>secret</inner><text>I was say", ending=None)],
            "model_incomplete",
            "stopped",
        ),
        ([says("<inner>only a secret")], "model_incomplete", "no words"),
    ],
)
async def test_a_failed_reply_is_explained_and_a_retry_answers_it(
    system, user, model, answers, code, cause
):
    model.replies.extend(answers)
    async with user.connect() as talk:
        await talk.say("hello", "m1")
        frames = await until(talk, "error")
    async with user.connect() as talk:
        assert await talk.receive() == frames[-1]  # told again, in case the first was missed
        await talk.say("hello", "m1")
        await talk.reply_to("m1")
    untroubled = system.user()
    await untroubled.say("hello")

    assert (frames[-1].code, frames[-1].id, frames[-1].retryable) == (code, "m1", True)
    assert cause in frames[-1].message
    assert "secret" not in repr(frames)
    assert [each["text"] for each in await user.history()] == ["hello", "Hello there, you."]
    ours, theirs = await user.state(), await untroubled.state()
    assert ours["relationship"] == theirs["relationship"]
    assert ours["drives"] == pytest.approx(theirs["drives"], abs=1e-3)


async def test_a_new_message_also_answers_the_one_that_failed(user, model):
    model.replies.append(fails(401))
    assert (await user.post("hello", "m1")).status_code == 502
    assert (await user.post("anyone?", "m2")).json()["reply_to"] == ["m1", "m2"]


async def test_a_refused_message_is_kept_but_does_not_poison_later_turns(user, model):
    def fussy(body):
        if "forbidden" in json.dumps(body):
            return Answer(ending="refused")
        return says(FRIENDLY if is_critic(body) else REPLY)

    model.usual = fussy
    assert (await user.post("forbidden", "m1")).json()["code"] == "model_refused"
    assert (await user.post("hello", "m2")).json()["reply_to"] == ["m2"]
    model.reset()
    assert (await user.post("forbidden", "m1")).json()["reply_to"] == ["m1"]


async def test_a_refusal_is_told_to_a_client_that_was_away(user, model):
    model.replies.append(Answer(ending="refused"))
    await user.post("forbidden", "m1")
    async with user.connect(after=0) as talk:
        assert (await until(talk, "error"))[-1].id == "m1"


@pytest.mark.parametrize(
    "reason", ["maximum context length is 4096", "content_filter", "no reason"]
)
@pytest.mark.parametrize("answered_at_first", [False, True])
async def test_text_that_the_model_will_not_take_never_ends_the_conversation(
    user, model, reason, answered_at_first
):
    if answered_at_first:
        await user.say("troublesome")
    usual, rejection = model.usual, fails(400, {"error": {"message": reason}})
    model.usual = lambda body: rejection if "troublesome" in json.dumps(body) else usual(body)
    if not answered_at_first:
        assert (await user.post("troublesome")).is_error

    assert [await user.post("hello") for _ in range(4)][-1].is_success


async def test_a_reply_cut_by_the_token_limit_keeps_its_whole_sentences(user, model):
    model.replies.append(says("<text>It was fun. And then we", ending="truncated"))
    assert (await user.say("hello"))["text"] == "It was fun."


@pytest.mark.parametrize("document", ["genome", "conversation"])
async def test_unreadable_state_is_an_error_and_never_a_fresh_start(
    tmp_path, model, monkeypatch, document
):
    monkeypatch.setattr(middleware, "RETRY_DELAYS", (0.01,))
    async with running_system(tmp_path, model, None) as system:
        user, store = system.user(), system.runtime.store
        await user.say("hello")
        key = f"{document}:{user.being.key}"
        version, good = await store.get(key)
        newer = good.replace(b'"format":1', b'"format":2')
        await store.commit(key, version, newer)

        failed = await user.post("again", "m2")
        assert (failed.status_code, failed.json()["retryable"]) == (503, True)
        assert (await user.call("GET")).status_code == 503
        async with user.connect() as talk:
            await talk.say("again", "m2")
            assert (await until(talk, "error"))[-1].code == "internal"
        assert await store.get(key) == (version + 1, newer)

        await store.commit(key, version + 1, good)
        assert (await user.post("again", "m2")).json()["seq"] == 4


async def test_a_turn_that_no_service_finishes_is_given_up_in_time(tmp_path, model, monkeypatch):
    async with running_system(tmp_path, model, None, turn_timeout=1) as system:
        user, bus = system.user(), system.runtime.bus

        async def losing(event, publish=bus.publish, **options):
            if not isinstance(event, TurnFelt):
                await publish(event, **options)

        async with user.connect() as talk:
            with monkeypatch.context() as patch:
                patch.setattr(bus, "publish", losing)
                await talk.say("hello", "m1")
                assert (await until(talk, "error"))[-1].code == "turn_timeout"
            system.clock.skip(timedelta(seconds=1))
            await talk.say("hello", "m1")
            assert (await talk.reply_to("m1")).seq == 2


async def test_turns_flow_again_after_nats_restarts(tmp_path, model):
    with nats_process(tmp_path / "nats") as nats:
        async with running_system(tmp_path, model, None, nats_url=nats.url) as system:
            user, finish = system.user(), asyncio.Event()
            model.replies.append(Answer(["<text>One", finish, " two</text>"]))
            async with user.connect() as talk:
                id = await talk.say("hello")
                await until(talk, "delta")
                nats.kill()
                await eventually(lambda: not system.runtime.bus.connected)
                assert (await user.call("GET", "/readyz")).status_code == 503
                nats.start()
                finish.set()
                await talk.reply_to(id)
                await talk.reply_to(await talk.say("still there?"))

            assert len(await user.history()) == 4
            assert (await user.call("GET", "/readyz")).status_code == 200


async def test_after_kill_9_at_any_moment_each_accepted_message_is_answered_once(openher, model):
    rng, names = random.Random(2), [f"user {number}" for number in range(6)]
    accepted = {name: [] for name in names}

    def dawdling(body):
        answer = says(FRIENDLY if is_critic(body) else REPLY, size=20)
        answer.steps.insert(rng.randrange(4), rng.uniform(0, 0.1))
        return answer

    async def chatter(url, name):
        with suppress(ConnectionClosed):
            async with converse(url, openher.token(name), "luna") as talk:
                while True:
                    id = await talk.say("hello")
                    await until(talk, "accepted", id=id)
                    accepted[name].append(id)
                    await asyncio.sleep(rng.uniform(0, 0.25))

    model.usual = dawdling
    async with openher.up() as up:
        witness = User(up.url, openher.token("witness"), "witness")
        await witness.say("remember me")
        before = await witness.state()
    for whole_family in (False, True, False):
        async with openher.up() as up:
            talking = asyncio.gather(*(chatter(up.url, name) for name in names))
            await asyncio.sleep(rng.uniform(0.6, 1.2))
            children = psutil.Process(up.pid).children(recursive=True)
            up.kill()
            for child in children * whole_family:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            await talking

    async with openher.up() as up:
        for name, ids in accepted.items():
            user = User(up.url, openher.token(name), name)

            async def settled(user=user, ids=ids):
                history = await user.history()
                said = [each["id"] for each in history if each["role"] == "user"]
                replied = [id for each in history for id in each["reply_to"]]
                return set(ids) <= set(replied) and len(replied) >= len(said) and (said, replied)

            said, replied = await eventually(settled, 60)
            assert said == replied
            assert [id for id in said if id in ids] == ids != []
        after = await User(up.url, openher.token("witness"), "witness").state()
    assert after["relationship"] == before["relationship"]
    assert after["signals"] == pytest.approx(before["signals"], abs=0.002)
    assert "hello" not in (openher.folder / "up.log").read_text()
