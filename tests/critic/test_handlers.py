import asyncio

import pytest
from structlog.testing import capture_logs

from openher_contracts.base import Being
from openher_contracts.bus.commands import GiveHelpline
from openher_contracts.bus.events import NoticeRaised, TurnPerceived, TurnReceived
from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.bus.queries import Background, FindReply, FoundReply, ReadBackground
from openher_contracts.notices import Notice
from openher_critic import late_verdicts, service
from openher_models.chat.types import ModelError
from tests.support.chat_model import StandInModel
from tests.support.system import START, eventually, in_own_task

HELPLINE = Notice(kind="crisis", text="Call 988.")
RECEIVED = TurnReceived(being=Being(user="someone", persona="luna"), at=START, id="m", text="hi")
ELATED = '{"seen":[9,1,1,5,0,2,0],"needs":[1,0,0,0,0],"bond":[0,0,1],"risk":0}'
RISKY = ELATED.replace('"risk":0', '"risk":1')


class Memory:
    """Answers the critic as memory would."""

    def __init__(self):
        self.background = Background(recent=[PromptMessage(role="user", text="before", at=START)])

    async def read_background(self, query: ReadBackground):
        return self.background

    async def find_reply(self, query: FindReply):
        return FoundReply()


async def give_helpline(command: GiveHelpline):
    return HELPLINE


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
    await runtime.bus.stand_in("gateway", give_helpline)
    async with in_own_task(service.serve(runtime, chat, None)):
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


async def test_a_message_that_has_a_reading_is_not_judged_again(bus, chat, memory):
    memory.background = Background(perceived=True)
    await bus.publish(RECEIVED)
    assert (chat.requests, bus.published(TurnPerceived)) == ([], [])


@pytest.mark.parametrize(
    "answer", [RISKY, '{"risk":1}', ModelError("model_refused", "No.", self_harm=True)]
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
    [raised] = await eventually(lambda: bus.published(NoticeRaised))
    assert raised.notices == (HELPLINE,)


async def test_a_failed_call_is_made_again_with_the_message_alone(bus, chat, memory):
    async def fail_once_it_is_stored():
        await eventually(lambda: chat.requests)
        memory.background = memory.background.but(perceived=True)
        failure.set()

    failure = asyncio.Event()
    chat.will_answer(failure, ModelError("model_busy", "Busy."))
    chat.will_answer(RISKY)
    await asyncio.gather(perceive(bus), fail_once_it_is_stored())
    await eventually(lambda: bus.published(NoticeRaised))

    assert "before" not in chat.requests[1].messages[0]["content"]


async def test_a_message_that_memory_no_longer_knows_is_not_sent_again(bus, chat):
    chat.will_answer(ModelError("model_busy", "Busy."))
    with capture_logs() as logs:
        await perceive(bus)
        await eventually(lambda: [each for each in logs if each["event"] == "no verdict on risk"])
    assert len(chat.requests) == 1
