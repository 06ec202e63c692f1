from types import SimpleNamespace

import pytest

from openher_models.chat.local import setup as local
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
