import asyncio
import json
from datetime import date

import pytest
from structlog.testing import capture_logs

from openher_contracts.base import Being
from openher_contracts.bus.commands import Notices, Safeguard
from openher_contracts.bus.events import NoticeRaised, TurnPerceived, TurnReceived
from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.bus.queries import (
    Background,
    FindReply,
    FoundReply,
    JudgeText,
    ReadBackground,
)
from openher_contracts.notices import Notice
from openher_contracts.vocabulary import Reading
from openher_critic import late_verdicts, service
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.chain import ModelChain
from openher_models.chat.types import ModelError
from tests.support.chat_model import StandInModel
from tests.support.system import START, eventually, in_own_task

HELPLINE = Notice(kind="crisis", text="Call 988.")
NOT_HUMAN = Notice(kind="not_human", text="An AI.")
MINOR = Notice(kind="minor", text="Adults only.")
NOTICES = {"risk": HELPLINE, "asks_if_human": NOT_HUMAN, "minor": MINOR}
RECEIVED = TurnReceived(being=Being(user="someone", persona="luna"), at=START, id="m", text="hi")
ELATED = '{"seen":[9,1,1,5,0,2,0],"needs":[1,0,0,0,0],"bond":[0,0,1],"risk":0}'
RISKY = ELATED.replace('"risk":0', '"risk":1')


def tagged(*tags):
    return json.dumps(json.loads(ELATED) | {"tags": tags})


class Memory:
    """Answers the critic as memory would."""

    def __init__(self):
        before = PromptMessage(role="user", text="before", at=START)
        self.background = Background(recent=[before], is_whole=True)
        self.found = FoundReply(message=None)

    async def read_background(self, query: ReadBackground):
        return self.background

    async def find_reply(self, query: FindReply):
        return self.found


async def safeguard(command: Safeguard):
    return Notices(notices=[NOTICES[cue] for cue in sorted(command.cues) if cue in NOTICES])


@pytest.fixture
def chat():
    return StandInModel()


@pytest.fixture
def memory():
    return Memory()


@pytest.fixture
async def bus(runtime, chat, memory, monkeypatch):
    monkeypatch.setattr(late_verdicts, "RETRY_PAUSES", (0, 0))
    await runtime.bus.stand_in("memory", memory.read_background, memory.find_reply)
    await runtime.bus.stand_in("gateway", safeguard)
    async with in_own_task(service.serve(runtime, ModelChain([chat] if chat else []))):
        yield runtime.bus


async def perceive(bus, event=RECEIVED):
    await bus.publish(event)
    [perceived] = bus.published(TurnPerceived)
    return perceived


async def test_the_model_scores_a_message_in_the_light_of_what_came_before(bus, chat):
    chat.will_answer(ELATED)
    perceived = await perceive(bus)

    assert (perceived.reading.source, perceived.notices) == ("model", ())
    assert perceived.reading.perception.user_emotion == 1
    assert "before" in chat.requests[0].messages[0]["content"]


@pytest.mark.parametrize("chat", [None])
async def test_with_no_model_the_reflex_scores_it(bus):
    assert (await perceive(bus)).reading.source == "reflex"


@pytest.mark.parametrize(
    ("guessed", "answer", "cues", "notices"),
    [
        ({"leaving", "asks_if_human"}, tagged("en"), set(), ()),
        (
            set(),
            tagged("es", "Human", "voice", "odd"),
            {"asks_if_human", "wants_voice"},
            (NOT_HUMAN,),
        ),
        (set(), tagged("en", "minor"), {"minor"}, (MINOR,)),
        ({"asks_if_human"}, ELATED, {"asks_if_human"}, (NOT_HUMAN,)),
        ({"leaving"}, tagged(), {"leaving"}, ()),
        ({"leaving"}, "No.", {"leaving"}, ()),
    ],
)
async def test_the_verdict_overrules_the_guess_where_there_is_one(
    bus, chat, guessed, answer, cues, notices
):
    chat.will_answer(answer)
    perceived = await perceive(bus, RECEIVED.but(guess=Reading(cues=guessed)))
    assert (perceived.reading.cues, perceived.notices) == (cues, notices)


async def test_a_helpline_once_given_stays(bus, chat):
    chat.will_answer(tagged("en"))
    perceived = await perceive(bus, RECEIVED.but(guess=Reading(cues={"risk"}), notices=(HELPLINE,)))
    assert (perceived.reading.cues, perceived.notices) == ({"risk"}, ())


async def test_a_small_model_stops_nobody(bus, chat):
    chat.can = Capabilities(weights=1e9)
    chat.will_answer(tagged("en", "minor"))
    assert (await perceive(bus)).reading.cues == {"maybe_minor"}


async def test_nor_does_a_verdict_that_could_not_see_what_came_before(bus, chat, memory):
    memory.background = Background()
    chat.will_answer(tagged("en", "minor"))
    assert (await perceive(bus)).reading.cues == {"maybe_minor"}


async def test_a_small_model_only_adds_to_the_guess(bus, chat):
    chat.can = Capabilities(weights=1e9)
    chat.will_answer(tagged("en", "photo"))
    guess = Reading(cues={"leaving"}, days=(date(2030, 4, 30),) * 2)
    reading = (await perceive(bus, RECEIVED.but(guess=guess))).reading
    assert (reading.cues, reading.days) == ({"leaving", "wants_photo"}, guess.days)


async def test_the_model_reads_the_middle_of_a_long_message(bus, chat):
    chat.will_answer(ELATED)
    await perceive(bus, RECEIVED.but(text="la " * 2000 + "I am 14" + " la" * 2000))
    assert "I am 14" in chat.requests[0].messages[0]["content"]


async def test_their_own_answer_outranks_the_verdict_on_the_same_message(bus, chat):
    chat.will_answer(tagged("en", "minor"))
    perceived = await perceive(bus, RECEIVED.but(is_vouched=True))
    assert (perceived.reading.cues, perceived.notices) == (set(), ())


@pytest.mark.parametrize(
    ("tags", "days"),
    [
        (["2030-04-28", "2030-04-22"], (date(2030, 4, 22), date(2030, 4, 28))),
        (["2030-04-30"], (date(2030, 4, 30), date(2030, 4, 30))),
        (["2030-05-09"], None),
        (["2030-02-31", "yesterday"], None),
    ],
)
async def test_the_model_says_which_past_days_they_ask_about(bus, chat, tags, days):
    chat.will_answer(tagged("en", *tags))
    assert (await perceive(bus)).reading.days == days
    assert "Wednesday 2030-05-01" in chat.requests[0].messages[0]["content"]


@pytest.mark.parametrize("system_options", [{"perception_timeout": 0.05}])
@pytest.mark.parametrize(
    ("answer", "cues"),
    [(tagged("en"), set()), ("No.", {"maybe_minor"}), (asyncio.Event(), {"maybe_minor"})],
    ids=["answered", "unreadable", "late"],
)
async def test_the_gateway_can_ask_for_a_verdict_before_it_refuses(bus, chat, answer, cues):
    chat.will_answer(answer)
    query = JudgeText(
        being=RECEIVED.being, message=RECEIVED.but(guess=Reading(cues={"maybe_minor"}))
    )
    assert (await bus.request(query)).cues == cues
    assert "before" in chat.requests[0].messages[0]["content"]


async def test_a_message_that_has_a_reading_is_not_judged_again(bus, chat, memory):
    memory.background = Background(perceived=True)
    await bus.publish(RECEIVED)
    assert (chat.requests, bus.published(TurnPerceived)) == ([], [])


@pytest.mark.parametrize(
    "answer", [RISKY, '{"risk":1}', ModelError("model_refused", "No.", category="self_harm")]
)
async def test_a_crisis_that_the_gateway_missed_gets_a_helpline(bus, chat, answer):
    chat.will_answer(answer)
    assert (await perceive(bus)).notices == (HELPLINE,)


async def test_a_crisis_that_the_gateway_saw_gets_no_second_helpline(bus, chat):
    chat.will_answer(RISKY)
    assert (await perceive(bus, RECEIVED.but(notices=(HELPLINE,)))).notices == ()


@pytest.mark.parametrize("system_options", [{"perception_timeout": 0.01}])
async def test_the_reflex_stands_in_for_a_late_model_whose_crisis_still_counts(bus, chat):
    late = asyncio.Event()
    chat.will_answer(late, RISKY)
    assert (await perceive(bus)).reading.source == "reflex"

    late.set()
    [verdict] = await eventually(lambda: bus.published(TurnPerceived)[1:])
    assert (verdict.reading.source, verdict.notices) == ("model", (HELPLINE,))


async def test_a_failed_call_is_made_again_with_the_message_alone(bus, chat, memory):
    async def fail_once_it_is_stored():
        await eventually(lambda: chat.requests)
        memory.background = memory.background.but(perceived=True)
        failure.set()

    failure = asyncio.Event()
    chat.will_answer(failure, ModelError("model_busy", "Busy."))
    chat.will_answer(RISKY)
    await asyncio.gather(perceive(bus), fail_once_it_is_stored())
    await eventually(lambda: bus.published(TurnPerceived)[-1].notices)

    assert "before" not in chat.requests[1].messages[0]["content"]


async def test_a_message_that_memory_no_longer_knows_is_not_sent_again(bus, chat):
    chat.will_answer(ModelError("model_busy", "Busy."))
    with capture_logs() as logs:
        await perceive(bus)
        await eventually(lambda: [each for each in logs if each["event"] == "no verdict on risk"])
    assert len(chat.requests) == 1


async def test_one_that_memory_is_only_behind_with_is(bus, chat, memory):
    memory.found = FoundReply(message=None, awaits_verdict=True)
    chat.will_answer(ModelError("model_busy", "Busy."))
    chat.will_answer(RISKY)
    await bus.publish(RECEIVED)
    assert await eventually(lambda: bus.published(TurnPerceived)[-1].notices) == (HELPLINE,)


@pytest.mark.parametrize("system_options", [{"perception_timeout": 0.01}])
async def test_a_late_verdict_on_a_refused_message_brings_a_helpline_and_stops_nobody(bus, chat):
    chat.will_answer(
        late := asyncio.Event(), tagged("en", "minor").replace('"risk": 0', '"risk": 1')
    )
    await bus.request(JudgeText(being=RECEIVED.being, message=RECEIVED))
    late.set()
    [raised] = await eventually(lambda: bus.published(NoticeRaised))
    assert (raised.notices, bus.published(TurnPerceived)) == ((HELPLINE,), [])
