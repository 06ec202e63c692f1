"""Set-up and look-ups that system tests of several subjects share."""

from datetime import datetime, timedelta

import pytest

CUT_OFF_JSON = '{"facts":[{"text":"They ke'


def starting(at):
    """Mark a test whose own system's clock starts at this time."""
    options = {"start": datetime.fromisoformat(at)}
    return pytest.mark.parametrize("system_options", [options], ids=[at])


async def kinds(user):
    """The kind of each of a user's memories, by its text."""
    return {each["text"]: each["kind"] for each in await user.memories()}


async def import_yesterday(system, user, texts):
    """Import the texts as yesterday's conversation, in which the two take turns."""
    at = (system.clock() - timedelta(days=1)).isoformat()
    roles = ("user", "being")
    rows = [{"id": f"p{n}", "role": roles[n % 2], "text": t, "at": at} for n, t in enumerate(texts)]
    (await user.call("POST", "history", json={"messages": rows})).raise_for_status()


def old_messages(system, name, count, days_ago):
    """The body of an import in which the user speaks of a collection."""
    at = (system.clock() - timedelta(days=days_ago)).isoformat()
    texts = [f"I collect {name} number {n}" for n in range(count)]
    return {"messages": [{"id": text, "role": "user", "text": text, "at": at} for text in texts]}
