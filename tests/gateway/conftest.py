"""The gateway's classes, on the test broker."""

import pytest

from openher_contracts.base import Being, digest
from openher_contracts.bus.queries import Judgement, JudgeText
from openher_gateway.admission import Admission
from openher_gateway.history import History
from openher_gateway.safety.screen import Screen
from openher_gateway.users.profiles import Profiles
from tests.support.memory_stand_in import MemoryStandIn


@pytest.fixture
def being():
    return Being(user=digest("someone"), persona="luna")


@pytest.fixture
def bus(runtime):
    return runtime.bus


@pytest.fixture
async def memory(bus):
    memory = MemoryStandIn()
    await memory.serve(bus)
    return memory


@pytest.fixture
def profiles(runtime):
    return Profiles(runtime.bus, runtime.store, runtime.clock)


@pytest.fixture
def history(bus, profiles, memory):
    return History(bus, profiles)


class Critic:
    """Gives no verdict until a test sets one."""

    judgement = None

    async def judge(self, query: JudgeText):
        return self.judgement or Judgement(cues=query.message.guess.cues)


@pytest.fixture
async def critic(bus):
    critic = Critic()
    await bus.stand_in("critic", critic.judge)
    return critic


@pytest.fixture
def admission(runtime, profiles, critic, reflex):
    return Admission(
        runtime.bus,
        runtime.store,
        runtime.clock,
        runtime.personas,
        profiles,
        Screen(runtime.store, runtime.clock, reflex, own_helpline=None),
        max_backlog=100,
        messages_per_minute=3,
    )
