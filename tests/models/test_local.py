import asyncio
import json
import sys
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

import numpy as np
import pytest

from openher_models.chat.local import model as local
from openher_models.chat.local import preparing
from openher_models.chat.local.layout import WEIGHTS, suits_onnx
from openher_models.chat.types import ChatRequest, ModelError, Truncated, complete
from openher_models.hub import fetch
from openher_runtime.errors import SetupError

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="a Mac runs it on mistral.rs")


@pytest.fixture(scope="module")
def source():
    return fetch("HuggingFaceTB/SmolLM2-135M-Instruct", ["*.safetensors", "*.json", "*.jinja"])


@pytest.fixture(scope="module")
def converted(source, tmp_path_factory):
    from openher_models.chat.local.graph import convert

    convert(source, folder := tmp_path_factory.mktemp("converted"), bits=8)
    return folder


@pytest.fixture
async def model(converted):
    async with loaded(converted) as model:
        yield model


@asynccontextmanager
async def loaded(folder):
    model = local.LocalModel(folder, "", 120)
    try:
        await model.load()
        yield model
    finally:
        await model.close()


def saying(pattern, text="Hello"):
    turn = {"role": "user", "content": text}
    return ChatRequest(system="", messages=[turn], max_tokens=200, temperature=0, pattern=pattern)


@on_linux
async def test_the_converted_model_makes_sense(model):
    assert "Paris" in await complete(model, saying(r"[^.]{1,80}\.", "What is France's capital?"))


@on_linux
async def test_an_answer_keeps_to_its_pattern_its_schema_and_its_length(model):
    schema = {
        "type": "object",
        "properties": {"mood": {"enum": ["glad"]}},
        "required": ["mood"],
        "additionalProperties": False,
    }
    assert await complete(model, saying("你好 🦩")) == "你好 🦩"
    assert json.loads(await complete(model, replace(saying(None), schema=schema)))["mood"] == "glad"
    with pytest.raises(Truncated):
        await complete(model, replace(saying("(la ){100}"), max_tokens=5))


@on_linux
async def test_the_engine_outlives_an_abandoned_answer_a_long_prompt_and_its_death(model):
    async with aclosing(model.stream(saying("(l[ao] ){100}"))) as chunks:
        await anext(chunks)
    assert await complete(model, saying("one")) == "one"

    first = model._engine
    with pytest.raises(ModelError) as refusal:
        await complete(model, saying("two", "word " * 9000))
    assert refusal.value.code == "model_overflow"
    assert await complete(model, saying("two")) == "two"
    assert model._engine is first

    first.kill()
    await first.wait()
    assert await complete(model, saying("three")) == "three"


async def test_a_model_prepared_for_mistral_is_restarted_once_it_has_grown_and_can_be_renewed(
    source, tmp_path, monkeypatch
):
    code = (
        "import pathlib, sys; from openher_models.chat.local.quantize import quantize_for_mistral;"
        "quantize_for_mistral(*map(pathlib.Path, sys.argv[1:]), bits=8)"
    )
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", code, source, tmp_path)
    assert await process.wait() == 0

    async with loaded(tmp_path) as model:
        first = model._engine
        with monkeypatch.context() as patch:
            patch.setattr(local, "_ROOM_TO_GROW", -1)
            assert await complete(model, saying("one")) == "one"
        assert first.returncode is not None
        assert await complete(model, saying("two")) == "two"

    if sys.platform == "linux":
        monkeypatch.setattr(preparing, "prepared_folder", lambda _: tmp_path)
        await preparing.renew(str(source), lambda _: None)
        assert ((tmp_path / WEIGHTS).exists(), [*tmp_path.glob("*.uqff")]) == (True, [])
        async with loaded(tmp_path) as model:
            assert await complete(model, saying("three")) == "three"


@on_linux
async def test_a_damaged_model_is_named(converted, tmp_path):
    for file in converted.iterdir():
        if file.name != WEIGHTS:
            (tmp_path / file.name).symlink_to(file)
    with pytest.raises(SetupError, match="cannot be loaded"):
        await local.LocalModel(tmp_path, "", 120).load()


@on_linux
def test_talks_take_turns_in_the_cache_until_there_is_no_room(converted):
    from openher_models.chat.local.decoder import Decoder

    decoder = Decoder(converted, spare_bytes=30_000_000)  # room for one talk beside the current
    first, second, third = (list(range(start, start + 500)) for start in (1000, 2000, 3000))
    fresh = decoder.read(decoder.begin(first))
    decoder.read(decoder.begin(second))

    assert decoder.begin(first) == first[-1:]
    assert np.corrcoef(decoder.read(first[-1:]), fresh)[0, 1] > 0.99
    assert decoder.begin([*first[:450], 7, 8]) == [7, 8]

    decoder.read(first[450:])
    decoder.read(decoder.begin(third))
    assert decoder.begin(second) == second


@on_linux
@pytest.mark.parametrize(("bits", "error"), [(4, 0.085), (8, 0.006)])
def test_quantized_weights_stay_close(bits, error):
    from openher_models.chat.local.graph import quantized_blocks

    blocks = np.random.default_rng(0).normal(size=(500, 32)).astype(np.float32)
    blocks[0] = 0
    blocks[1] = np.abs(blocks[1])
    levels, scales, zeros = quantized_blocks(blocks, bits)

    assert max(levels.max(), zeros.max()) < 2**bits
    restored = (levels.astype(float) - zeros[:, None]) * scales[:, None]
    assert np.std(restored - blocks) < error


@pytest.mark.parametrize(
    "change", [{"model_type": "gemma3"}, {"rope_scaling": {"factor": 8}}, {"attention_bias": True}]
)
def test_a_model_that_the_graph_would_get_wrong_is_left_to_mistral(source, tmp_path, change):
    config = json.loads((source / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | change))

    assert suits_onnx(source) == (sys.platform == "linux")
    assert not suits_onnx(tmp_path)


@on_linux
def test_a_phrase_of_an_earlier_answer_counts_once_and_one_of_this_answer_each_time():
    from openher_models.chat.local.onnx_runner import repeating

    assert repeating([], [[1, 2]]) == []
    assert repeating([1, 2, 3, 4], [[1, 2, 3, 4, 5], [1, 2, 3, 4, 5], [9, 2, 3, 4, 6]]) == [5]
    assert repeating([1, 2, 3, 1, 2, 3, 1, 2], []) == [3, 3]
