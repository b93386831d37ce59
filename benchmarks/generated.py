"""Models that are too large to keep: very deep ones, and very heavy ones."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper


class Writer:
    """Collects nodes and weights. With a data file, each weight goes there as it is made."""

    def __init__(self, path: Path, external: bool) -> None:
        self.path, self.nodes, self.tensors = path, [], []
        self.data = path.with_name("weights.data").open("wb") if external else None
        self.random = np.random.default_rng(1)

    def op(self, op_type: str, *inputs: str, **attributes: object) -> str:
        name = f"{op_type.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.tensors)}"
        if self.data is None or array.nbytes < 2**16:
            self.tensors.append(numpy_helper.from_array(array, name))
            return name
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=array.shape)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": "weights.data", "offset": self.data.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(array.tobytes())
        self.tensors.append(tensor)
        return name

    def weight(self, *shape: int) -> str:
        return self.constant((self.random.random(shape, np.float32) + 0.5) / shape[-1])

    def finish(self, output: str, shape: list[int | str]) -> None:
        ends = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, shape)] for n in ("x", output))
        graph = helper.make_graph(self.nodes, self.path.parent.name, *ends, self.tensors)
        model = ModelProto(ir_version=8, graph=graph, opset_import=[helper.make_opsetid("", 17)])
        self.path.write_bytes(model.SerializeToString())
        if self.data:
            self.data.close()


def layered(path: Path, layers: int, width: int, external: bool = False) -> None:
    """Twenty nodes a layer, more than half of them shape arithmetic. No weight is rewritten."""
    out, x = Writer(path, external), "x"
    numbers = {"first": 0, "second": 1, "front": [0], "groups": [2, -1], "rest": [-1]}
    first, second, front, groups, rest = (out.constant(np.array(n)) for n in numbers.values())

    def leading_sizes(value: str) -> list[str]:
        shape = out.op("Shape", value)
        return [out.op("Unsqueeze", out.op("Gather", shape, i), front) for i in (first, second)]

    for _ in range(layers):
        y = out.op("Tanh", out.op("MatMul", x, out.weight(width, width)))
        y = out.op("Reshape", y, out.op("Concat", *leading_sizes(y), groups, axis=0))
        y = out.op("Cast", out.op("Softmax", y, axis=2), to=TensorProto.FLOAT)
        y = out.op("Reshape", y, out.op("Concat", *leading_sizes(y), rest, axis=0))
        x = out.op("Identity", out.op("Add", x, y))
    out.finish(x, ["batch", "length", width])


def unfused(path: Path, layers: int, width: int) -> None:
    """Every weight is rewritten: half by a BatchNormalization, half by a Transpose."""
    out, x = Writer(path, external=False), "x"
    for _ in range(layers // 2):
        x = out.op("Gemm", x, out.weight(width, width), transB=1)
        parameters = [out.constant(out.random.random(width, np.float32) + 0.5) for _ in range(4)]
        x = out.op("Tanh", out.op("BatchNormalization", x, *parameters))
        x = out.op("Tanh", out.op("MatMul", x, out.op("Transpose", out.weight(width, width))))
    out.finish(x, ["batch", width])


GENERATORS: dict[str, Callable[[Path], None]] = {
    "deep_2k": lambda path: layered(path, 100, 16),
    "deep_20k": lambda path: layered(path, 1_000, 16),
    "deep_200k": lambda path: layered(path, 10_000, 16),
    "heavy_1g": lambda path: layered(path, 64, 2048),
    "heavy_3g": lambda path: layered(path, 192, 2048, external=True),
    "unfused_1g": lambda path: unfused(path, 64, 2048),
}
