"""The gateway's classes, on the test broker."""

import pytest

from openher_contracts.base import Being, digest
from openher_gateway.admission import Admission
from openher_gateway.history import History
from openher_gateway.safety.crisis import CrisisDetector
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


@pytest.fixture
def admission(runtime, profiles):
    return Admission(
        runtime.bus,
        runtime.store,
        runtime.clock,
        runtime.personas,
        profiles,
        Screen(runtime.store, runtime.clock, CrisisDetector(None), own_helpline=None),
        max_backlog=100,
        messages_per_minute=3,
    )
