import asyncio
import json
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from openher_memory.derived.facts.extractor import PAUSE, FactExtractor
from openher_memory.derived.search.index import Indexes
from openher_memory.derived.search.recall import Recall
from openher_models.chat.chain import ModelChain
from openher_models.chat.types import ModelError, Truncated
from openher_models.reflex import Reflex
from tests.support.chat_model import StandInModel
from tests.support.model_server import claim
from tests.support.stored_past import StoredPast
from tests.support.system import START, eventually


class StillClock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return StillClock()


@pytest.fixture
def past(runtime, clock):
    return StoredPast(runtime.store, clock)


@pytest.fixture
def chat():
    return StandInModel()


@pytest.fixture
async def extractor(runtime, clock, past, chat, tmp_path):
    recall = Recall(past.transcript, past.fact_store, Indexes(tmp_path / "index"), None)
    extractor = FactExtractor(
        runtime.store,
        clock,
        past.transcript,
        past.fact_store,
        recall,
        runtime.personas,
        Reflex(None),
        ModelChain([chat] if chat else []),
        call_timeout=60,
    )
    extractor.schedule = AsyncMock()
    yield extractor
    await recall.aclose()


def answer(*claims, summary=""):
    return json.dumps({"facts": claims, "summary": summary})


def sent(request):
    return json.loads(request.messages[0]["content"])


def next_run(extractor):
    _, at = extractor.schedule.set.call_args.args
    return at


@pytest.mark.parametrize(("turn", "wait"), [(3, PAUSE), (20, timedelta(0))])
async def test_it_waits_for_a_pause_but_not_for_ever(extractor, past, turn, wait):
    await extractor.schedule_run(past.being, turn)

    assert next_run(extractor) == START + wait


async def test_only_claims_that_quote_the_user_are_kept(extractor, past, chat):
    await past.add_messages("I keep bees")
    await past.add_messages("I keep goats", role="being")
    chat.will_answer(
        answer(
            claim("They keep bees", 1, "bees"),
            claim("They keep sheep", 1, "sheep"),
            claim("They keep goats", 2, "goats"),
            "not a claim",
            summary="They spoke of bees.",
        )
    )
    await extractor.on_due(past.being)

    assert await past.fact_texts() == ["They keep bees"]
    assert (await past.knowledge()).summary == "They spoke of bees."


async def test_the_model_is_asked_for_every_field_of_a_claim(extractor, past, chat):
    await past.add_messages("I keep bees")
    chat.will_answer(answer())
    await extractor.on_due(past.being)

    schema = chat.requests[0].schema
    fields = ["text", "kind", "message", "quote", "when", "date", "replaces", "weight", "matters"]
    assert schema["required"] == ["facts", "episodes", "closed", "summary"]
    assert schema["properties"]["facts"]["items"]["required"] == fields


async def test_filler_costs_no_call(extractor, past, chat):
    await past.add_messages("ok", "haha")
    await extractor.on_due(past.being)

    assert chat.requests == []
    assert (await past.knowledge()).read_through == 2


async def test_a_skimmed_plan_stands_in_until_the_model_has_read_it(extractor, past, chat):
    await past.add_messages("My exam is tomorrow")
    chat.will_answer(ModelError("model_busy", "busy"))
    chat.will_answer(answer(claim("They have an exam", 1, "exam", kind="plan", when="tomorrow")))

    await extractor.on_due(past.being)
    assert await past.fact_texts() == ["My exam is tomorrow"]

    await extractor.on_due(past.being)
    [loop] = (await past.knowledge()).loops
    assert await past.fact_texts() == ["They have an exam"]
    assert loop.on == START.date() + timedelta(days=1)


async def test_a_long_backlog_is_skimmed_in_one_run(extractor, past, chat):
    await past.add_messages(*["ok"] * 250, "My name is Alex")
    await extractor.on_due(past.being)

    assert await past.fact_texts() == ["Their name is Alex"]


async def test_with_no_call_left_it_waits_for_the_next_morning(extractor, past, chat, clock):
    chat.will_answer(answer())
    chat.will_answer(answer())
    for text in ("I keep bees", "I drive a van"):
        await past.add_messages(text)
        await extractor.on_due(past.being)
    assert len(chat.requests) == 1
    assert next_run(extractor) == START.replace(hour=5) + timedelta(days=1)

    clock.now = next_run(extractor)
    await extractor.on_due(past.being)
    assert len(chat.requests) == 2


async def test_an_outage_uses_no_call_and_is_waited_out_ever_longer(extractor, past, chat):
    await past.add_messages("I keep bees")
    waits = []
    for _ in range(9):
        chat.will_answer(ModelError("model_unavailable", "down"))
        await extractor.on_due(past.being)
        waits.append((next_run(extractor) - START) / timedelta(minutes=1))

    assert waits == [5, 10, 20, 40, 80, 160, 320, 360, 360]
    assert (await past.knowledge()).read_through == 0


async def test_a_refused_batch_is_halved_until_one_message_is_passed_over(
    extractor, past, chat, clock
):
    await past.add_messages(*(f"I collect stamp {number}" for number in range(4)))
    for _ in range(4):
        chat.will_answer(ModelError("model_refused", "no"))
        await extractor.on_due(past.being)
        clock.now += timedelta(days=1)

    assert [len(sent(each)["messages"]) for each in chat.requests] == [4, 4, 2, 1]
    assert (await past.knowledge()).read_through == 1


async def test_nothing_is_read_while_a_removal_is_under_way(extractor, past, chat):
    await past.add_messages("My name is Alex", "I keep bees")
    await past.delete_message(2)
    await extractor.on_due(past.being)

    assert chat.requests == []
    assert await past.fact_texts() == []
    assert next_run(extractor) == START + PAUSE


async def test_what_is_deleted_during_skimming_reaches_no_model(extractor, past, chat, monkeypatch):
    read = past.transcript.after

    async def read_and_then_delete(*arguments):
        messages = await read(*arguments)
        await past.delete_message(1)
        return messages

    await past.add_messages("I hid the gold in Zanzibar", "I keep bees")
    monkeypatch.setattr(past.transcript, "after", read_and_then_delete)
    await extractor.on_due(past.being)

    assert chat.requests == []
    assert next_run(extractor) == START + PAUSE


async def test_what_is_deleted_during_a_call_is_not_learned(extractor, past, chat):
    await past.add_messages("I keep bees")
    deleted = asyncio.Event()
    chat.will_answer(deleted, answer(claim("They keep bees", 1, "bees"), summary="Bees."))
    run = asyncio.create_task(extractor.on_due(past.being))
    await eventually(lambda: chat.requests)
    await past.delete_message(1)
    await past.scrub_facts()
    deleted.set()
    await run

    assert await past.fact_texts() == []
    assert (await past.knowledge()).summary == ""


async def test_after_a_removal_only_the_summary_is_written_again(extractor, past, chat):
    await past.add_messages("I hid the gold in Zanzibar", "I keep bees")
    chat.will_answer(answer(summary="Gold and bees."))
    chat.will_answer(answer(claim("They keep bees", 2, "bees"), summary="Bees."))
    await extractor.on_due(past.being)
    await past.delete_message(1)
    await past.scrub_facts()
    await extractor.on_due(past.being)

    knowledge = await past.knowledge()
    assert "gold" not in json.dumps(sent(chat.requests[1])).lower()
    assert knowledge.summary == "Bees."
    assert not knowledge.is_resummarising
    assert await past.fact_texts() == []


async def test_an_old_fact_on_the_subject_is_shown_to_the_model(extractor, past, chat):
    await past.add_facts("They drive a red van", *(f"They own hat {n}" for n in range(150)))
    await past.add_messages("I sold the van")
    chat.will_answer(answer())
    await extractor.on_due(past.being)

    assert sent(chat.requests[0])["known"][0]["text"] == "They drive a red van"


def stamps(numbers):
    return [claim(f"They own stamp {n}", 1, f"stamp {n}") for n in numbers]


async def test_however_many_facts_an_answer_holds_all_are_kept(extractor, past, chat):
    await past.add_messages(" ".join(f"I own stamp {n}, which is very fine." for n in range(200)))
    chat.will_answer(answer(*stamps(range(200))))
    await extractor.on_due(past.being)

    assert len(await past.fact_texts()) == 200


async def test_an_answer_that_runs_out_of_room_is_kept_and_continued(extractor, past, chat):
    await past.add_messages(" ".join(f"I own stamp {n}." for n in range(6)))
    chat.will_answer(answer(*stamps(range(4)))[:-30], Truncated())
    chat.will_answer(answer(*stamps(range(3, 6))))
    await extractor.on_due(past.being)
    assert next_run(extractor) == START
    await extractor.on_due(past.being)

    assert len(sent(chat.requests[1])["known"]) == 3
    assert await past.fact_texts() == [f"They own stamp {n}" for n in range(6)]
    assert (await past.knowledge()).read_through == 1


async def test_what_she_writes_first_costs_no_call_until_they_answer(extractor, past, chat):
    await past.add_messages("I sprained my wrist on the stairs", role="being")
    await extractor.on_due(past.being)
    assert chat.requests == []

    await past.add_messages("oh no")
    chat.will_answer(
        answer(
            claim("Luna sprained her wrist", 1, "my wrist", kind="hers"),
            claim("Luna says oh no", 2, "oh no", kind="hers"),
        )
    )
    await extractor.on_due(past.being)
    assert await past.fact_texts() == ["Luna sprained her wrist"]


async def test_talk_that_piled_up_is_read_from_its_start(extractor, past, chat):
    await past.add_messages("I keep bees", *["ok"] * 1000)
    chat.will_answer(answer(claim("They keep bees", 1, "bees")))
    await extractor.on_due(past.being)

    assert await past.fact_texts() == ["They keep bees"]


async def test_a_skimmed_plan_goes_when_the_model_sees_none_in_it(extractor, past, chat):
    await past.add_messages("what's the weather doing tomorrow, I want to cycle in")
    chat.will_answer(answer(summary="They asked about the weather."))
    await extractor.on_due(past.being)

    assert ((await past.knowledge()).facts, await past.fact_texts()) == (1, [])
