"""What one account exports, another can import."""

import pytest


@pytest.fixture
def system(own_system):
    return own_system


@pytest.mark.parametrize("system_options", [{"ai_notices": True}])
async def test_an_exports_messages_can_be_imported(system, user):
    await user.say("I keep bees")
    messages = (await user.call("GET", "/v1/me/export")).json()["beings"]["luna"]["messages"]
    answer = await system.user().call("POST", "history", json={"messages": messages})

    assert (len(messages), answer.json()) == (3, {"imported": 2, "already_known": 0})
