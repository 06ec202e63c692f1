"""Which models run on ONNX Runtime, and what the folder of such a model holds."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

GRAPH = "decoder.onnx"
WEIGHTS = "decoder.weights"
EMBEDDINGS = "embeddings.npy"
_MAX_CONTEXT = 8192
_NOT_IN_THE_GRAPH = ("rope_scaling", "attention_bias", "mlp_bias", "quantization_config")


class Shape(NamedTuple):
    layers: int
    cache_heads: int
    head_size: int
    context: int  # tokens, of a prompt and its answer

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Shape":
        heads = config["num_attention_heads"]
        return cls(
            layers=config["num_hidden_layers"],
            cache_heads=config.get("num_key_value_heads") or heads,
            head_size=config.get("head_dim") or config["hidden_size"] // heads,
            context=min(config["max_position_embeddings"], _MAX_CONTEXT),
        )


def suits_onnx(folder: Path) -> bool:
    """Whether `graph` can convert this model, and should: on a Mac, mistral.rs has the GPU."""
    config = json.loads((folder / "config.json").read_text())
    return (
        sys.platform == "linux"
        and config.get("model_type") in ("llama", "smollm3")
        and "rope_theta" in config
        and not any(config.get(each) for each in _NOT_IN_THE_GRAPH)
    )
