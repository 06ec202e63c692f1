import pytest

from tests.support.memory import running_memory
from tests.support.system import in_own_task


@pytest.fixture
async def memory(runtime, quick_schedules):
    async with in_own_task(running_memory(runtime)) as driver:
        yield driver
