from contextlib import AsyncExitStack
from datetime import date

import pytest

from openher_models.chat.choice import open_chat_models
from openher_models.chat.providers import PROVIDERS
from openher_models.settings import ModelSettings
from tests.support.provider_rules import KEY

TODAY = date(2027, 1, 1)


@pytest.fixture
def notices():
    return []


@pytest.fixture
async def open_models(model, notices):
    async with AsyncExitStack() as stack:

        def open_models(**settings):
            chosen = ModelSettings(**{"OLLAMA_BASE_URL": f"{model.url}/ollama"} | settings)
            purposes = ["reply", "critic", "notes"]
            return stack.enter_async_context(
                open_chat_models(chosen, purposes, None, TODAY, notices.append)
            )

        yield open_models


@pytest.fixture
def choose(open_models):
    async def choose(**settings):
        return (await open_models(**settings)).first

    return choose


@pytest.fixture
def open_model(model, choose):
    def open_model(server, name=None, **settings):
        provider = server if server in PROVIDERS else "openai"
        prefix = PROVIDERS[provider].prefix
        named = {f"{prefix}_BASE_URL": f"{model.url}/{server}/v1", f"{prefix}_API_KEY": KEY}
        name = name or (PROVIDERS[server].default_model if server in PROVIDERS else None) or None
        return choose(DEFAULT_PROVIDER=provider, DEFAULT_MODEL=name, **named | settings)

    return open_model
