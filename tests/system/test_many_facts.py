"""Fact extraction after years of messages, when only some of the facts can be read each time."""

import asyncio
import json

import pytest

from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import change_of_facts
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.search.recall import Recall
from openher_runtime.errors import Unavailable
from tests.support.model_server import claim, extracts
from tests.support.system import eventually

TOPICS = [
    "garden",
    "piano",
    "sister",
    "coffee",
    "novel",
    "kitchen",
    "boat",
    "choir",
    "tent",
    "quiz",
]
OLDEST = ["They are a nurse", "They keep bees", "They drive a red van"]
FACTS = OLDEST + [
    f"They spent a long and happy day {n} with their {t}" for n in range(60) for t in TOPICS
]


@pytest.fixture
def system(own_system):
    return own_system


@pytest.fixture(autouse=True)
async def years(system, user):
    facts = [
        Fact(seq=seq, id=f"fact-{seq}", text=text, at=system.clock(), sources=["old"])
        for seq, text in enumerate(FACTS, 1)
    ]
    facts[0] = facts[0].but(kind="identity")
    await user.say("ok")
    await FactStore(system.runtime.store).update(
        user.being, lambda k, _: change_of_facts(k, [], facts), about=()
    )

    async def indexed():
        return FACTS[-1] in [each["text"] for each in await user.memories(FACTS[-1])]

    await eventually(indexed)
    await system.skip(minutes=1)  # in which she chooses what to keep in view


async def sell_the_van(system, user, model):
    model.lessons.append(
        extracts(
            claim("They keep bees", 3, "my hives"),
            claim("They ride a bicycle", 3, "bicycle", replaces=[3]),
        )
    )
    await user.say("I sold the van, and go to my hives by bicycle")
    await system.skip(minutes=1)
    await eventually(lambda: model.studies)
    await system.skip()


async def assert_the_oldest_facts_counted(user, model):
    known = {each["text"]: each for each in await user.memories()}
    assert "red van" in json.dumps(model.studies[-1])
    assert len(known) == len(FACTS) + 1
    assert len(known["They keep bees"]["sources"]) == 2
    assert known["They drive a red van"]["kind"] == "past"


async def test_few_facts_are_read_and_the_oldest_still_count(system, user, model, monkeypatch):
    read = set()
    parse = Fact.model_validate_json

    def parse_and_count(data):
        read.add(data)
        return parse(data)

    with monkeypatch.context() as patch:
        patch.setattr(Fact, "model_validate_json", parse_and_count)
        await sell_the_van(system, user, model)
        await user.say("do I have a bicycle?")

    assert len(read) < 150
    await assert_the_oldest_facts_counted(user, model)
    assert "They are a nurse" in model.notebook
    assert "They ride a bicycle" in model.notebook
    await user.call("PATCH", "memories/fact-2", json={"text": "They breed alpacas"})
    assert (await user.memories("alpacas"))[0]["id"] == "fact-2"


async def test_they_count_with_no_index_too(system, user, model, encoder, monkeypatch):
    async def down(_):
        raise Unavailable("down")

    monkeypatch.setattr(encoder, "embed_all", down)
    for file in (system.runtime.settings.data_dir / "index").rglob("*.db"):
        file.unlink()
    await sell_the_van(system, user, model)

    await assert_the_oldest_facts_counted(user, model)


async def test_similar_facts_leave_room_for_who_they_are(system, user, model):
    texts = [
        f"a long and happy day with my {topic}, {when}" for topic in TOPICS for when in (7, 31)
    ]
    past = [
        {"id": text, "role": "user", "text": text, "at": system.clock().isoformat()}
        for text in texts
    ]
    await user.call("POST", "history", json={"messages": past})
    await eventually(lambda: model.studies)

    assert "They are a nurse" in json.dumps(model.studies[0])


async def test_what_is_deleted_while_she_looks_up_old_facts_reaches_no_prompt(
    system, user, model, monkeypatch
):
    looking, deleted = asyncio.Event(), asyncio.Event()

    async def slowly(*_):
        looking.set()
        await deleted.wait()

    monkeypatch.setattr(Recall, "similar_facts", slowly)
    await user.post("I hid the gold in zanzibar", "m1")
    await user.say("I also bought a new kettle")
    skipping = asyncio.create_task(system.skip(minutes=1))
    await looking.wait()
    (await user.call("DELETE", "messages/m1")).raise_for_status()
    deleted.set()
    await skipping
    await system.skip(minutes=1)

    assert "kettle" in json.dumps(model.studies)
    assert "zanzibar" not in json.dumps(model.studies)
