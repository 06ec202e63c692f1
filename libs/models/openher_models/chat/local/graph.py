"""Turns a model of the Llama family into a quantized graph for ONNX Runtime.

The weights are read and written a matrix at a time, so this takes less memory than talking does.
"""

import json
import math
import shutil
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from openher_models.chat.local.layout import EMBEDDINGS, GRAPH, WEIGHTS, Shape

_BLOCK = 32  # weights that share a scale
_BLOCKS_AT_ONCE = 4096  # few enough to stay in the processor's cache
_SHARES_OF_RANGE = (1.04, 1.0, 0.96, 0.92, 0.88)
_PAGE = 65536  # a tensor that starts on a page can be mapped, and let go once it is loaded
_MICROSOFT = "com.microsoft"
_WORDS = "model.embed_tokens.weight"
_COPIED = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def convert(source: Path, target: Path, *, bits: int) -> None:
    """Write all that `Decoder` and `OnnxRunner` read into `target`."""
    config = json.loads((source / "config.json").read_text())
    tensors = _Tensors(source)
    np.save(target / EMBEDDINGS, tensors.read(_WORDS).astype(np.float16))
    with (target / WEIGHTS).open("wb") as weights:
        model = _Builder(config, tensors, weights, bits).model()
    (target / GRAPH).write_bytes(model.SerializeToString())
    for name in _COPIED:
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)


def quantized_blocks(
    blocks: NDArray[np.float32], bits: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.uint8]]:
    """Levels, and a scale and a zero for each row, so that a row is `(levels - zero) * scale`.

    Clipping a row's extremes often serves the rest better, so a few ranges are tried.
    """
    weights = np.ascontiguousarray(blocks.T)  # NumPy is far quicker along the long side
    top = 2**bits - 1
    low = np.minimum(weights.min(axis=0), 0)
    step = np.maximum((np.maximum(weights.max(axis=0), 0) - low) / top, 1e-12)
    zero = np.rint(-low / step)

    def fit(share: float | NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The steps from zero, their least-squares scale, and how much of the row they explain."""
        steps = np.minimum(np.maximum(np.rint(weights / (step * share)), -zero), top - zero)
        overlap = np.einsum("ij,ij->j", steps, weights)
        scale = overlap / np.maximum(np.einsum("ij,ij->j", steps, steps), 1)
        return steps, scale, overlap * scale

    best = np.argmax([fit(share)[2] for share in _SHARES_OF_RANGE], axis=0)
    steps, scale, _ = fit(np.array(_SHARES_OF_RANGE, np.float32)[best])
    return (steps + zero).astype(np.uint8).T, scale, zero.astype(np.uint8)


def _packed(levels: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """With four bits, each row's values go two to a byte, the first in the low half."""
    if bits == 8:
        return levels
    even = np.pad(levels, [(0, 0), (0, levels.shape[1] % 2)])
    return (even[:, ::2] | even[:, 1::2] << 4).astype(np.uint8)


class _Tensors:
    """The tensors in a folder's safetensors files."""

    def __init__(self, folder: Path) -> None:
        self.index: dict[str, tuple[Path, int, dict[str, Any]]] = {}
        for path in folder.glob("*.safetensors"):
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                for name, entry in json.loads(file.read(length)).items():
                    self.index[name] = (path, 8 + length, entry)

    def read(self, name: str) -> NDArray[np.float32]:
        path, start, entry = self.index[name]
        stored = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}[entry["dtype"]]
        offset = start + entry["data_offsets"][0]
        values: NDArray[Any] = np.fromfile(path, stored, math.prod(entry["shape"]), offset=offset)
        if entry["dtype"] == "BF16":  # the upper half of a 32-bit float
            values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(entry["shape"])


class _Builder:
    """Each step adds its nodes to the graph, and returns the name of their result."""

    def __init__(
        self, config: dict[str, Any], tensors: _Tensors, weights: BinaryIO, bits: int
    ) -> None:
        self._config = config
        self._shape = Shape.of(config)
        self._tensors = tensors
        self._weights = weights
        self._bits = bits
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def model(self) -> ModelProto:
        """From some tokens' embeddings and the cache, to the logits of the token after them."""
        rotation = self._rotation()
        state = "embedded"
        for layer in range(self._shape.layers):
            state = self._node("Add", state, self._attention(state, layer, rotation))
            state = self._node("Add", state, self._feed_forward(state, layer))
        self._constants.append(numpy_helper.from_array(np.array([-1]), "newest"))
        newest = self._norm(self._node("Gather", state, "newest", axis=1), "model.norm")
        head = "lm_head" if "lm_head.weight" in self._tensors.index else "model.embed_tokens"
        self._nodes.append(helper.make_node("Identity", [self._linear(newest, head)], ["logits"]))
        inputs = [
            helper.make_tensor_value_info(
                "embedded", TensorProto.FLOAT, [1, "tokens", self._config["hidden_size"]]
            ),
            helper.make_tensor_value_info("last_position", TensorProto.INT32, [1]),
            helper.make_tensor_value_info("length", TensorProto.INT32, [1]),
            *self._cache("past"),
        ]
        logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)
        outputs = [logits, *self._cache("present")]
        graph = helper.make_graph(self._nodes, "decoder", inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=10)

    def _cache(self, side: str) -> list[ValueInfoProto]:
        """Each layer's keys, and then its values."""
        shape: list[int | str] = [1, self._shape.cache_heads, side, self._shape.head_size]
        return [
            helper.make_tensor_value_info(f"{side}{number}", TensorProto.FLOAT, shape)
            for number in range(2 * self._shape.layers)
        ]

    def _rotation(self) -> list[str]:
        size = self._shape.head_size
        speeds = self._config["rope_theta"] ** (-np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(self._shape.context), speeds)
        return [self._constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def _attention(self, state: str, layer: int, rotation: list[str]) -> str:
        name = f"model.layers.{layer}"
        normed = self._norm(state, f"{name}.input_layernorm")
        queries = self._linear(normed, f"{name}.self_attn.q_proj")
        # These two are small, and suffer most from rounding.
        keys = self._linear(normed, f"{name}.self_attn.k_proj", bits=8)
        values = self._linear(normed, f"{name}.self_attn.v_proj", bits=8)
        # SmolLM3 lists a 0 for each layer that takes no positions.
        rotates = self._config.get("no_rope_layers", [1] * self._shape.layers)[layer]
        past = [f"past{2 * layer}", f"past{2 * layer + 1}", "last_position", "length"]
        attention = helper.make_node(
            "GroupQueryAttention",
            [queries, keys, values, *past, *(rotation if rotates else [])],
            [f"attended{layer}", f"present{2 * layer}", f"present{2 * layer + 1}"],
            domain=_MICROSOFT,
            num_heads=self._config["num_attention_heads"],
            kv_num_heads=self._shape.cache_heads,
            do_rotary=rotates,
        )
        self._nodes.append(attention)
        return self._linear(f"attended{layer}", f"{name}.self_attn.o_proj")

    def _feed_forward(self, state: str, layer: int) -> str:
        name = f"model.layers.{layer}"
        normed = self._norm(state, f"{name}.post_attention_layernorm")
        gate = self._linear(normed, f"{name}.mlp.gate_proj")
        opened = self._node("Mul", gate, self._node("Sigmoid", gate))
        passed = self._node("Mul", opened, self._linear(normed, f"{name}.mlp.up_proj"))
        return self._linear(passed, f"{name}.mlp.down_proj")

    def _norm(self, state: str, name: str) -> str:
        gain = self._constant(self._tensors.read(f"{name}.weight"))
        epsilon = self._config["rms_norm_eps"]
        return self._node("SimplifiedLayerNormalization", state, gain, epsilon=epsilon)

    def _linear(self, state: str, name: str, *, bits: int | None = None) -> str:
        bits = bits or self._bits
        matrix = self._tensors.read(f"{name}.weight")
        rows, columns = matrix.shape
        blocks = matrix.reshape(-1, _BLOCK)
        parts = [
            quantized_blocks(blocks[start : start + _BLOCKS_AT_ONCE], bits)
            for start in range(0, len(blocks), _BLOCKS_AT_ONCE)
        ]
        levels, scales, zeros = (np.concatenate(each) for each in zip(*parts, strict=True))
        return self._node(
            "MatMulNBits",
            state,
            self._constant(_packed(levels, bits).reshape(rows, columns // _BLOCK, -1)),
            self._constant(scales.reshape(rows, -1)),
            self._constant(_packed(zeros.reshape(rows, -1), bits)),
            domain=_MICROSOFT,
            K=columns,
            N=rows,
            bits=bits,
            block_size=_BLOCK,
            accuracy_level=4,  # multiply in 8-bit integers
        )

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        result = f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def _constant(self, array: NDArray[Any]) -> str:
        offset = self._weights.seek(-self._weights.tell() % _PAGE, 1)
        self._weights.write(array.tobytes())
        tensor = TensorProto(
            name=f"constant{len(self._constants)}",
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            dims=array.shape,
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in {"location": WEIGHTS, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return tensor.name
