"""Writes the encoder's ONNX graph: a BERT with 8-bit matrices, which holds no weights.

Run with `python -m training.build_encoder_graph`. `openher_models.encoder` supplies the weights,
by their names here.
"""

from onnx import TensorProto, helper

from openher_models.encoder import GRAPH, LAYERS, LAYERS_READ, WIDTH

HEADS = 12
INNER = 4 * WIDTH
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Graph:
    def __init__(self):
        self.nodes = []
        self.weights = []

    def node(self, operator, *inputs, **attributes):
        output = f"{operator}-{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def weight(self, name, *shape, kind=TensorProto.FLOAT):
        tensor = TensorProto(name=name, dims=shape, data_type=kind)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="supplied")
        self.weights.append(tensor)
        return name

    def dense(self, x, name, inputs, outputs):
        matrix = self.weight(f"{name}.weight", inputs, outputs, kind=TensorProto.INT8)
        scale = self.weight(f"{name}.scale", outputs)
        bias = self.weight(f"{name}.bias", outputs)
        return self.node("DynamicQuantizeMatMul", x, matrix, scale, "", bias, domain=RUNTIME)

    def normalised(self, x, name):
        weights = (self.weight(f"{name}.LayerNorm.{part}", WIDTH) for part in ("weight", "bias"))
        return self.node("LayerNormalization", x, *weights, epsilon=1e-12)

    def layer(self, x, name):
        views = [
            self.dense(x, f"{name}.attention.self.{view}", WIDTH, WIDTH)
            for view in ("query", "key", "value")
        ]
        attended = self.node("MultiHeadAttention", *views, num_heads=HEADS, domain=RUNTIME)
        attended = self.dense(attended, f"{name}.attention.output.dense", WIDTH, WIDTH)
        x = self.normalised(self.node("Add", x, attended), f"{name}.attention.output")
        inner = self.dense(x, f"{name}.intermediate.dense", WIDTH, INNER)
        inner = self.node("Gelu", inner, domain=RUNTIME)
        outer = self.dense(inner, f"{name}.output.dense", INNER, WIDTH)
        return self.normalised(self.node("Add", x, outer), f"{name}.output")


def build():
    graph = Graph()
    x = graph.normalised("tokens", "embeddings")
    states = []
    for number in range(LAYERS):
        x = graph.layer(x, f"encoder.layer.{number}")
        if number + 1 in LAYERS_READ:
            states.append(x)

    def tensor(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "length", WIDTH])

    return helper.make_model(
        helper.make_graph(
            graph.nodes, "encoder", [tensor("tokens")], [*map(tensor, states)], graph.weights
        ),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)],
        ir_version=8,
    )


if __name__ == "__main__":
    GRAPH.write_bytes(build().SerializeToString())
