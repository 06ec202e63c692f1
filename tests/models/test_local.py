from contextlib import AsyncExitStack, aclosing
from types import SimpleNamespace

import pytest

from openher_models.chat.local import model as local
from openher_models.chat.types import ChatRequest, complete
from openher_runtime.errors import SetupError

BEST, MIDDLE, SMALLEST = (each.name for each in local.CANDIDATES)


@pytest.mark.parametrize(
    ("memory_gb", "fetchable", "prepared", "chosen"),
    [
        (16, [BEST, MIDDLE, SMALLEST], [], BEST),
        (8, [BEST, MIDDLE, SMALLEST], [], MIDDLE),
        (4, [BEST, MIDDLE, SMALLEST], [], SMALLEST),
        (16, [SMALLEST], [], SMALLEST),
        (16, [BEST, MIDDLE], [MIDDLE], MIDDLE),
    ],
)
def test_the_best_model_that_fits_and_can_be_had_is_used(
    monkeypatch, memory_gb, fetchable, prepared, chosen
):
    def quantized(name, _):
        if name not in fetchable:
            raise SetupError("unreachable")
        return name

    monkeypatch.setattr(local, "quantized", quantized)
    monkeypatch.setattr(local, "is_quantized", prepared.__contains__)
    monkeypatch.setattr(local, "memory_bytes", lambda: memory_gb * 1e9)
    monkeypatch.setattr(local, "LocalModel", lambda folder, *_: SimpleNamespace(folder=folder))

    assert local.load_local_model(None, None, print).folder == chosen


async def test_the_engine_outlives_an_abandoned_answer_its_growth_and_its_death(monkeypatch):
    model = local.load_local_model("HuggingFaceTB/SmolLM2-135M-Instruct", None, print)
    await model.load()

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
