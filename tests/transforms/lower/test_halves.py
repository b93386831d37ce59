import numpy as np
from cases import hit, miss
from helpers import branches, checked, graph, model_of, ops

from onnxfold._graph import dtypes

WEIGHTS = {"w": np.float16([[1, 2], [3, -4]])}
LAYER = "h = Cast<to = 10>(x) m = MatMul(h, w) r = Relu(m) a = Add(r, h) y = Cast<to = 1>(a)"
BRANCHES = branches("r = Relu(m) t = Cast<to = 1>(r)", "t = Cast<to = 1>(m)")
WHOLE = [{"x": np.float32([[1, -2], [3, 4]])}]  # which float16 holds, as it does the results


def reads_float16(node):
    is_half = any(value.fact.dtype == dtypes.FLOAT16 for value in node.inputs)
    return is_half and node.op not in ("Cast", "<exit>")


def case(body, illegal, given="float[2,2] x"):
    return {"text": graph(given, body), "weights": WEIGHTS, "illegal": illegal}


# fmt: off
CASES = [
    hit("widen-float16", "no op takes float16",
        **case(LAYER, reads_float16), feeds=WHOLE, left="MatMul Relu Add"),
    hit("widen-float16", "there is no Cast",
        **case(LAYER, ["Cast"]), feeds=WHOLE, left="MatMul Relu Add"),
    hit("widen-float16", "the input and the output keep their type",
        **case("m = MatMul(x, w) y = Relu(m)", reads_float16, "float16[2,2] x"),
        left="Cast MatMul Relu Cast"),
    miss("widen-float16", "only one op lacks float16", **case(LAYER, ["MatMul"])),
    miss("widen-float16", "a round trip",
        **case("h = Cast<to = 10>(x) y = Cast<to = 1>(h)", ["Cast"])),
    miss("widen-float16", "an input cannot be cast",
        **case("m = MatMul(x, w) y = Cast<to = 1>(m)", ["Cast"], "float16[2,2] x")),
    miss("widen-float16", "a random op",
        **case("y = RandomUniformLike(x)", reads_float16, "float16[2,2] x"), runs=False),
    miss("widen-float16", "a sequence",
        **case("y = SequenceConstruct(x)", reads_float16, "float16[2,2] x"), runs=False),
    hit("widen-float16", "a layer before the Cast to float16 stays as it is",
        **case("n = Neg(x) h = Cast<to = 10>(n) m = MatMul(h, w) y = Cast<to = 1>(m)", ["Cast"]),
        feeds=WHOLE, left="Neg MatMul"),
    hit("widen-float16", "a branch reads float16 from outside",
        **case(f"h = Cast<to = 10>(x) m = MatMul(h, w) y = If{BRANCHES}(c)", reads_float16,
            "float[2,2] x, bool c"), feeds=[WHOLE[0] | {"c": np.array(c)} for c in (True, False)]),
]
# fmt: on


def test_a_target_file_without_float16_gets_none(tmp_path):
    (file := tmp_path / "npu.toml").write_text('deny.types = ["float16"]')
    result = checked(model_of("float[2,2] x", LAYER, **WEIGHTS), WHOLE, target=file)
    assert ops(result.model) == ["MatMul", "Relu", "Add"]
