"""A model that is too slow for the critic, or rate-limited, is left alone."""

from functools import partial

import pytest

from openher_contracts.bus.queries import Background
from openher_contracts.vocabulary import Perception, Reading
from openher_critic.judges import LATE_IN_A_ROW, Judges, is_worrying
from openher_critic.prompt import Verdict
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.chain import ModelChain
from openher_models.chat.precedence import Precedence
from openher_models.chat.types import ModelError, complete
from tests.support.chat_model import StandInModel
from tests.support.model_server import FRIENDLY
from tests.support.requests import CHAT
from tests.support.system import START

ALWAYS_LATE, NEVER_LATE = -1, 3600


def answering(*first):
    model = StandInModel()
    for answer in [*first, *[FRIENDLY] * 10]:
        model.will_answer(answer)
    return model


async def has_verdict(judges, *, insist=False):
    return isinstance(await judges.ask("hi", Background(), START.date(), insist=insist), Verdict)


async def test_a_slow_model_is_asked_only_what_matters_and_tried_again_later(rests):
    judges = Judges(ModelChain([answering()]), timeout=ALWAYS_LATE)
    assert [await has_verdict(judges) for _ in range(5)] == [True] * LATE_IN_A_ROW + [False] * 2
    assert await has_verdict(judges, insist=True)
    rests.skip(minutes=3)
    assert [await has_verdict(judges) for _ in range(2)] == [True, False]


async def test_a_rate_limited_model_is_left_to_her_replies_until_it_has_rested(rests):
    model = answering(ModelError("model_busy", "Busy.", retry_after=45))
    judges = Judges(ModelChain([model]), timeout=NEVER_LATE)
    assert [await has_verdict(judges) for _ in range(3)] == [False] * 3
    assert len(model.requests) == 1
    rests.skip(minutes=3)
    assert [await has_verdict(judges) for _ in range(3)] == [True] * 3


async def test_a_rate_limit_that_her_reply_meets_rests_the_critic_too():
    model, precedence = answering(ModelError("model_busy", "Busy.")), Precedence()
    with pytest.raises(ModelError):
        await ModelChain([model], precedence=precedence).ask(partial(complete, request=CHAT))
    judges = Judges(ModelChain([model], precedence=precedence), timeout=NEVER_LATE)
    assert [await has_verdict(judges, insist=each) for each in (False, True, False)] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    "failure", [ModelError("model_refused", "No."), "I cannot help with that."]
)
async def test_the_next_model_judges_what_one_will_not(failure):
    chain = ModelChain([answering(failure), answering()], purpose="critic")
    assert await has_verdict(Judges(chain, timeout=NEVER_LATE))


async def test_a_spared_model_gets_a_worrying_message_that_no_other_can_take():
    down = ModelError("model_unavailable", "Down.")
    models = [answering(ModelError("model_busy", "Busy.")), answering(down, down, down)]
    judges = Judges(ModelChain(models), timeout=NEVER_LATE)
    assert [await has_verdict(judges, insist=each) for each in (False, False, True)] == [
        False,
        False,
        True,
    ]


async def test_the_next_model_judges_in_place_of_a_slow_one():
    slow, next_one = answering(), answering()
    judges = Judges(ModelChain([slow, next_one]), timeout=ALWAYS_LATE)
    assert all([await has_verdict(judges) for _ in range(5)])
    assert (len(slow.requests), len(next_one.requests)) == (3, 2)


@pytest.mark.parametrize(
    ("guess", "expected"),
    [
        (Reading(), False),
        (Reading(perception=Perception(user_emotion=-0.5)), True),
        (Reading(cues={"maybe_minor"}), True),
        (None, True),
    ],
)
def test_what_may_hide_a_crisis_or_a_minor_is_worrying(guess, expected):
    assert is_worrying(guess) == expected


@pytest.mark.parametrize(("cached_from", "least", "most"), [(1024, 1024, 2000), (4096, 0, 600)])
async def test_the_prompt_is_made_long_enough_to_cache_only_where_that_pays(
    cached_from, least, most
):
    model = answering()
    model.can = Capabilities(cached_from=cached_from)
    await has_verdict(Judges(ModelChain([model]), timeout=NEVER_LATE))
    [request] = model.requests
    assert least <= len((request.system + str(request.schema)).encode()) / 4 <= most
