import numpy as np
import pytest
from rule_checks import keeps, lowers
from target_cases import SCALAR_LIMITS

from onnxfold._rewrite.queries import only_user


def test_limits_become_vectors():
    lowers(
        "vector-limits", SCALAR_LIMITS, illegal=lambda n: n.input(2) and not n.inputs[2].fact.rank
    )


def has_rank_first(node):
    return node.op == "Sub" and node.inputs[0].fact.rank


def test_one_element_becomes_a_scalar():
    def text(first, result):
        return f"(float[{first}] k, float[2,3] x) => (float[{result}] y) {{ y = Sub(k, x) }}"

    lowers("scalar-operand", text("1,1", "2,3"), illegal=has_rank_first)
    keeps("scalar-operand", text("1,1,1", "1,2,3"), illegal=has_rank_first)
    keeps("scalar-operand", text("1,3", "2,3"), illegal=has_rank_first)


def test_empty_operands_are_left_out_where_they_may_be():
    text = "(float[1,1,2,2] x) => (float[1,1,3,5] y) { y = Resize(x, none, none, sizes) }"
    weights = {"none": np.zeros(0, np.float32), "sizes": np.int64([1, 1, 3, 5])}

    def has_scales(node):
        return node.op == "Resize" and node.input(2)

    lowers("drop-empty-operands", text, 13, weights, illegal=has_scales)
    keeps("drop-empty-operands", text, 11, weights, illegal=has_scales)


@pytest.mark.parametrize(
    ("node", "attribute"),
    [("MaxPool<kernel_shape = [2], ceil_mode = 1>", "strides"), ("LogSoftmax", "axis")],
)
@pytest.mark.parametrize("opset", [11, 17])
def test_defaults_are_spelled_out(node, attribute, opset):
    text = f"(float[1,2,5] x) => (float[1,2,?] y) {{ y = {node}(x) }}"
    lowers("spell-out-defaults", text, opset, illegal=lambda n: attribute not in n.attributes)


@pytest.mark.parametrize(("op", "gates", "outputs"), [("GRU", 6, 2), ("LSTM", 8, 3)])
def test_a_recurrent_layer_gets_all_its_outputs(op, gates, outputs):
    def lacks_one(node):
        return node.op == op and sum(not each.absent for each in node.outputs) < outputs

    text = f'(float[3,1,5] x) => (float[1,1,2] y) {{ "", y = {op}<hidden_size = 2>(x, w, r) }}'
    weights = {"w": (1, gates, 5), "r": (1, gates, 2)}
    lowers("spell-out-outputs", text, 17, weights, illegal=lacks_one)


def test_erf_is_mirrored():
    text = "(float[5] x) => (float[5] y) { e = Erf(x)   y = Add(e, x) }"
    lowers("mirror-erf", text, illegal=lambda n: n.op == "Erf" and only_user(n.output, "Add"))


@pytest.mark.parametrize("op", ["Less", "GreaterOrEqual"])
def test_a_comparison_is_swapped(op):
    text = f"(int64[9] a, int64[9] b) => (bool[9] y) {{ y = {op}(a, b) }}"
    lowers("swap-comparison", text, illegal=[op])


@pytest.mark.parametrize(
    "node",
    [
        "<transA = 1, alpha = 2.0, beta = 0.5>(x, w, c)",
        "<transB = 1>(x, w)",
        "<beta = 0.0>(x, w, n)",
    ],
)
def test_gemm_is_a_matmul(node):
    text = f"(float[3,3] x) => (float[3,3] y) {{ y = Gemm{node} }}"
    lowers("gemm-as-matmul", text, 17, {"w": (3, 3), "c": (3,), "n": np.float32([np.nan])})


def filled_up(size="four", before="zero", mode="constant"):
    text = f"""(float[N,2] x) => (float[?,?] y) {{
        n = Shape<end = 1>(x)   rest = Sub({size}, n)
        pads = Concat<axis = 0>({before}, one, rest, one)
        y = Pad<mode = "{mode}">(x, pads, v) }}"""
    numbers = {"zero": [0], "one": [1], "four": [4]}
    return text, 17, {name: np.int64(each) for name, each in numbers.items()} | {"v": np.float32(7)}


def has_computed_operand(node):
    return node.op in ("Pad", "Slice") and not all(v.tensor or v.absent for v in node.inputs[1:])


def test_a_pad_up_to_a_known_size_is_constant():
    for before in ("zero", "one"):
        lowers("pad-then-trim", *filled_up(before=before), illegal=has_computed_operand)
    text, _, weights = filled_up()
    swapped = text.replace("pads, v)", "pads, v, axes)"), 18, weights | {"axes": np.int64([1, 0])}
    keeps("pad-then-trim", *swapped, illegal=has_computed_operand)
    keeps("pad-then-trim", *filled_up(mode="edge"), illegal=has_computed_operand)
    keeps("pad-then-trim", *filled_up(before="n"), illegal=has_computed_operand)


def test_a_slice_with_computed_bounds_is_a_gather():
    def text(rest):
        return f"""(float[4,5] x, int64[2] a, int64[2] b) => (float[?,?] y) {{
            y = Slice(x, a, b{rest}) }}"""

    bounds = [([1, 0], [3, 2]), ([-2, -9], [2**63 - 1, -1]), ([3, 1], [1, 9])]
    x = np.arange(20, dtype=np.float32).reshape(4, 5)
    options = {
        "weights": {"axes": np.int64([-1, 0]), "steps": np.int64([1, 2])},
        "feeds": [{"x": x, "a": np.int64(a), "b": np.int64(b)} for a, b in bounds],
        "illegal": has_computed_operand,
    }
    lowers("slice-by-mask", text(""), **options)
    lowers("slice-by-mask", text(", axes"), **options)
    keeps("slice-by-mask", text(", axes, steps"), **options)
    first = """(float[{}] x) => (float[?] y)
        <int64[1] a = {{1}}, int64[1] b = {{4}}> {{ y = Slice(x, a, b) }}"""
    lowers("slice-by-mask", first.format("N"))
    keeps("slice-by-mask", first.format(6))


def selects_unseen(node):
    return node.op == "NonMaxSuppression" and not only_user(node.output, "Gather")


def test_selected_boxes_are_counted_again():
    def text(boxes, limits=", most, overlap"):
        return f"""(float[1,{boxes},4] b, float[1,2,{boxes}] s) => (int64[?,3] y) {{
            n = NonMaxSuppression(b, s{limits})   y = Neg(n) }}"""

    options = {
        "weights": {"most": np.int64([2**63 - 1]), "overlap": np.float32([0.1])},
        "illegal": selects_unseen,
    }
    assert "NonZero" in lowers("recount-boxes", text(9), **options)
    keeps("recount-boxes", text("N"), **options)


GROUP_NORM = """(float[1,4,3] x) => (float[?,?,?] y) {{
    g = Reshape(x, groups)   n = InstanceNormalization(g, two, two)   y = Reshape(n, {}) }}"""


def test_a_group_norm_ends_in_the_shape_of_its_input():
    def ends_in_constant(node):
        return node.op == "Reshape" and node.inputs[0].producer and node.inputs[1].tensor

    shapes = {"groups": [1, 2, 6], "same": [1, 4, 3], "other": [1, 3, 4]}
    weights = {name: np.int64(each) for name, each in shapes.items()} | {"two": (2,)}
    options = {"weights": weights, "illegal": ends_in_constant}
    assert "Shape" in lowers("reshape-like-source", GROUP_NORM.format("same"), **options)
    keeps("reshape-like-source", GROUP_NORM.format("other"), **options)
    for op, other in (
        ("InstanceNormalization(g, two, two)", "Softmax(g)"),
        ("Reshape(x, groups)", "Conv(x, w)"),
    ):
        text = GROUP_NORM.format("flat").replace(op, other)
        more = {"w": (2, 4, 1), "flat": np.int64([1, 1, -1])}
        keeps("reshape-like-source", text, weights=weights | more, illegal=ends_in_constant)


def test_self_equality_is_a_test_for_nan():
    text = "(float[9] x) => (bool[9] y) {{ r = Sqrt(x)   y = Equal(r, {}) }}"
    lowers("self-equality-as-nan-test", text.format("r"))
    keeps("self-equality-as-nan-test", text.format("x"))


def test_boxes_are_not_counted_again_in_a_branch():
    text = """(float[1,9,4] b, float[1,1,9] s, bool c) => (int64[?,3] y) <int64[1] most = {3}> {
        y = If(c) <then_branch = t() => (int64[?,3] a) { a = NonMaxSuppression(b, s, most) },
                   else_branch = e() => (int64[?,3] n) { n = NonMaxSuppression(b, s) }> }"""
    keeps("recount-boxes", text, illegal=selects_unseen)


def test_a_constant_pad_is_not_trimmed():
    text = "(float[2] x) => (float[4] y) <int64[2] pads = {1, 1}> { y = Pad(x, pads) }"
    keeps("pad-then-trim", text)
