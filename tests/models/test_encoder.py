import numpy as np
import pytest
from scipy.special import erf, softmax

from openher_models import encoder as module
from openher_models.local_embeddings import OnnxEmbedder
from openher_runtime.errors import SetupError


def at_full_precision(encoder, text):
    """The mean of the last layer, by BERT's own equations and the maker's own weights."""
    weight = encoder._tensors.whole

    def dense(x, name):
        return x @ weight(f"{name}.weight").T + weight(f"{name}.bias")

    def normalised(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * weight(f"{name}.LayerNorm.weight") + weight(f"{name}.LayerNorm.bias")

    ids = [0, *(piece + 1 for piece in encoder._pieces.encode(text)), 2]
    x = np.array([np.frombuffer(encoder._word(id), np.float32) for id in ids])
    x = normalised(x + encoder._places[: len(ids)], "embeddings")
    for name in (f"encoder.layer.{number}" for number in range(12)):
        query, key, value = (
            dense(x, f"{name}.attention.self.{view}").reshape(-1, 12, 32).swapaxes(0, 1)
            for view in ("query", "key", "value")
        )
        attended = softmax(query @ key.swapaxes(1, 2) / 32**0.5, axis=-1) @ value
        attended = dense(attended.swapaxes(0, 1).reshape(-1, 384), f"{name}.attention.output.dense")
        x = normalised(x + attended, f"{name}.attention.output")
        inner = dense(x, f"{name}.intermediate.dense")
        outer = dense(inner * (1 + erf(inner / 2**0.5)) / 2, f"{name}.output.dense")
        x = normalised(x + outer, f"{name}.output")
    return x.mean(axis=0)


@pytest.mark.parametrize("text", ["My sister missed the train.", "Мы взяли собаку из приюта."])
def test_it_computes_the_makers_model(encoder, text):
    assert np.corrcoef(encoder.layers(text)[-1], at_full_precision(encoder, text))[0, 1] > 0.99


def test_a_translation_is_nearer_than_another_sentence(encoder):
    cat, translated, other = map(encoder.embed, ["My cat is ill", "我的猫生病了", "My car is red"])
    assert cat @ translated > 0.8 > cat @ other


def test_a_download_that_was_cut_short_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MODEL", str(tmp_path))
    with pytest.raises(SetupError, match="incomplete"):
        module.Encoder()


def test_an_operators_own_onnx_model_still_runs():
    own = OnnxEmbedder("Xenova/all-MiniLM-L6-v2")
    cat, kitten, car = map(own.embed, ["My cat is ill", "The kitten is sick", "My car is red"])
    assert cat @ kitten > cat @ car
