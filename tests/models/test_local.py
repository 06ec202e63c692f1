from contextlib import AsyncExitStack, aclosing

from openher_models.chat.local import model as local
from openher_models.chat.local.setup import open_local_model
from openher_models.chat.readiness import until_ready
from openher_models.chat.types import ChatRequest, complete


async def test_the_engine_outlives_an_abandoned_answer_its_growth_and_its_death(monkeypatch):
    opened = await open_local_model("HuggingFaceTB/SmolLM2-135M-Instruct", None, print)
    await until_ready(opened)
    model = opened._model

    def saying(pattern):
        turn = {"role": "user", "content": "Hello"}
        return ChatRequest(
            system="", messages=[turn], max_tokens=200, temperature=1, pattern=pattern
        )

    async with AsyncExitStack() as stack:
        stack.push_async_callback(model.close)
        async with aclosing(model.stream(saying("(la ){100}"))) as chunks:
            await anext(chunks)
        assert await complete(model, saying("one")) == "one"

        first = model._engine
        with monkeypatch.context() as patch:
            patch.setattr(local, "memory_bytes", lambda: 0)
            assert await complete(model, saying("two")) == "two"
        assert first.returncode is not None

        model._engine.kill()
        await model._engine.wait()
        assert await complete(model, saying("three")) == "three"
