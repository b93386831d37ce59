import numpy as np
import pytest
from rule_checks import fires, keeps, lowers, spares

from onnxfold._graph import operand_ints
from onnxfold._transforms.lower.spellings import is_counter


def graph(body, inputs="float[2,3] x", rank=2, kind="float"):
    return f"({inputs}) => ({kind}[{','.join('?' * rank)}] y) {{ {body} }}"


def lacks(name, *ops):
    return lambda node: node.op in ops and name not in node.attributes


def has(name):
    return lambda node: name in node.attributes


@pytest.mark.parametrize(("size", "left"), [("2", "Reshape"), ("n", "Unsqueeze")])
def test_axes_are_added_one_by_one(size, left):
    def adds_several(node):
        return node.op == "Unsqueeze" and len(operand_ints(node, "axes")) > 1

    text = graph("y = Unsqueeze(x, axes)", f"float[{size},3] x", 4)
    weights = {"axes": np.int64([-1, 0])}
    assert left in lowers("unsqueeze-one-by-one", text, 17, weights, illegal=adds_several)


@pytest.mark.parametrize(
    ("body", "rank"), [("y = Sub(x, z)", 3), ("y = Sub(x, k)", 1), ("y = Expand(x, shape)", 2)]
)
def test_a_vector_gets_more_axes(body, rank):
    def reads_vector(node):
        return node.op in ("Sub", "Expand") and node.inputs[0].fact.rank == 1

    text = graph(body, "float[3] x, float[2,3,1] z", rank)
    lowers("align-ranks", text, 17, {"k": (3,), "shape": np.int64([2, 1])}, illegal=reads_vector)


@pytest.mark.parametrize(
    ("rows", "size", "check"), [([1, 1], 2, lowers), ([1, 2], 2, keeps), ([1, 1], 1, keeps)]
)
def test_equal_rows_are_broadcast(rows, size, check):
    def has_rows(node):
        return node.op == "Sub" and node.inputs[1].fact.dims[0] > 1

    text = graph("y = Sub(x, k)", f"float[{size},3] x")
    check("share-constant-across-batch", text, 17, {"k": np.float32(rows)[:, None]}, has_rows)


@pytest.mark.parametrize(
    ("kind", "shape", "check"),
    [("float", [2, 1, 4], lowers), ("float", [1, 1, 4], keeps), ("int64", [2, 1, 4], keeps)],
)
def test_a_batch_is_made_by_a_product(kind, shape, check):
    text = graph("y = Expand(x, shape)", f"{kind}[3,1] x", 3, kind)
    check("expand-by-ones", text, 17, {"shape": np.int64(shape)})


@pytest.mark.parametrize(
    ("body", "illegal"),
    [
        ("y = Gather(x, one)", lacks("axis", "Gather")),
        ("a, b = Split(x)  y = Sub(a, b)", lacks("axis", "Split")),
        ("y = Transpose(x)", lacks("perm", "Transpose")),
        ("y = Pad(x, pads)", lacks("mode", "Pad")),
        ("y = Slice(x, one, two)", lambda node: node.op == "Slice" and not node.input(3)),
    ],
)
def test_default_axes_are_written(body, illegal):
    weights = {"one": np.int64([1]), "two": np.int64([2]), "pads": np.int64([0, 1, 1, 0])}
    lowers("spell-out-axes", graph(body), 17, weights, illegal)


@pytest.mark.parametrize(
    ("shape", "rank", "check"), [("3,1,2,4", 4, lowers), ("4", 2, keeps), ("99999,1,1,4", 4, keeps)]
)
def test_constant_matrices_are_repeated(shape, rank, check):
    def broadcasts(node):
        return node.op == "MatMul" and node.inputs[1].fact.rank == 3

    text = graph("y = MatMul(x, k)", f"float[{shape}] x", rank)
    check("repeat-constant-matrices", text, 17, {"k": (2, 4, 2)}, broadcasts, sizes=[[1]])


def test_a_gru_gets_its_zeros():
    def lacks_state(node):
        return node.op == "GRU" and not node.input(5)

    text = graph("y = GRU<hidden_size = 2>(x, w, r)", "float[4,3,2] x", 4)
    lowers("spell-out-zero-state", text, 17, {"w": (1, 6, 2), "r": (1, 6, 2)}, lacks_state)


def test_a_normalisation_gets_its_zeros():
    def lacks_bias(node):
        return node.op == "LayerNormalization" and not node.input(2)

    text = graph("y = LayerNormalization(x, scale)")
    lowers("spell-out-zero-shift", text, 17, {"scale": (3,)}, lacks_bias)


@pytest.mark.parametrize(("to", "kind", "check"), [(7, "int64", lowers), (9, "bool", keeps)])
def test_a_cast_to_integers_truncates_first(to, kind, check):
    def casts_input(node):
        return node.op == "Cast" and not node.inputs[0].producer

    check("truncate-before-cast", graph(f"y = Cast<to = {to}>(x)", kind=kind), illegal=casts_input)


@pytest.mark.parametrize(
    ("exponent", "check"), [(3, lowers), (2.5, keeps), (9, keeps), ([[[3]]], keeps)]
)
def test_a_small_power_is_products(exponent, check):
    text = graph("y = Pow(x, k)", rank=max(np.ndim(exponent), 2))
    check("power-as-products", text, 17, {"k": np.float32(exponent)})


def test_extremes_are_taken_in_pairs():
    text = graph("y = Min(x, a, b)")
    lowers("extremes-in-pairs", text, 17, {"a": (3,), "b": (2, 1)}, lambda n: len(n.inputs) > 2)


@pytest.mark.parametrize(("kind", "check"), [("float", lowers), ("int32", keeps)])
def test_a_sum_is_a_multiple_of_the_mean(kind, check):
    text = graph("y = ReduceSum<keepdims = 0>(x, axes)", f"{kind}[2,3] x", 1, kind)
    check("sum-by-mean", text, 17, {"axes": np.int64([1])})


def test_a_counter_is_reshaped():
    def gathers_by_counter(node):
        return node.op == "Gather" and is_counter(node.inputs[1], node)

    body = """y = Loop(trips, yes)<body = b (int64 i, bool c) => (bool d, float[3] row) {
        d = Identity(c)  row = Gather(x, i) }>"""
    text, feed = graph(body, "float[2,3] x, int64 trips"), {"x": np.eye(2, 3, dtype=np.float32)}
    feeds = [feed | {"trips": np.array(2)}]
    lowers("counter-as-scalar", text, 17, {"yes": np.True_}, gathers_by_counter, feeds=feeds)


@pytest.mark.parametrize(("factor", "check"), [("half", lowers), ("x", keeps)])
def test_the_number_comes_last(factor, check):
    def ends_in_product(node):
        return node.op == "Mul" and node.inputs[1].made_by("Mul")

    text = graph(f"e = Erf(x)  p = Mul({factor}, e)  y = Mul(x, p)")
    check("constant-factor-last", text, 17, {"half": np.float32(0.5)}, ends_in_product)


@pytest.mark.parametrize(("kind", "check"), [("float", lowers), ("uint32", keeps)])
def test_a_bias_is_subtracted(kind, check):
    bias = np.arange(3, dtype=np.float32 if kind == "float" else kind)
    check("subtract-negated", graph("y = Add(k, x)", f"{kind}[2,3] x", 2, kind), 17, {"k": bias})


def test_an_input_is_copied_before_it_is_joined():
    def joins_input(node):
        return node.op == "Concat" and not node.inputs[0].producer

    text = graph("y = Concat<axis = 0>(x, k)")
    assert "Mul" in lowers("copy-joined-inputs", text, 17, {"k": (1, 3)}, joins_input)


IMAGE = "float[1,2,6,7] x"


@pytest.mark.parametrize(
    ("node", "check"),
    [
        ('Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, w)', lowers),
        ('MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [2, 3]>(x)', lowers),
        ('AveragePool<auto_pad = "SAME_LOWER", kernel_shape = [2, 3]>(x)', lowers),
        ('Conv<auto_pad = "VALID">(x, w)', keeps),
        ('Conv<auto_pad = "SAME_UPPER", strides = [6, 7]>(x, w)', keeps),
        ('MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [2, 2], dilations = [2, 2]>(x)', keeps),
    ],
)
def test_padding_is_written(node, check):
    text = graph(f"y = {node}", IMAGE, 4)
    check("spell-out-padding", text, 17, {"w": (2, 2, 3, 2)}, has("auto_pad"))


@pytest.mark.parametrize(
    ("attributes", "check"),
    [
        ("count_include_pad = 1", lowers),
        ("strides = [2, 1]", lowers),
        ("strides = [2, 2], ceil_mode = 1", keeps),
        ("dilations = [2, 1]", keeps),
    ],
)
def test_an_average_is_padded_first(attributes, check):
    node = f"AveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 1], {attributes}>"
    check("pad-before-average", graph(f"y = {node}(x)", IMAGE, 4), 19, illegal=has("pads"))


def test_a_signal_is_an_image_of_one_row():
    def is_of_rank(rank):
        return lambda node: node.op == "ConvTranspose" and node.inputs[0].fact.rank == rank

    node = "ConvTranspose<strides = [2], pads = [1, 0], output_padding = [1]>(x, w, b)"
    text = graph(f"y = {node}", "float[1,2,5] x", 3)
    lowers("add-unit-height", text, 17, {"w": (2, 3, 4), "b": (3,)}, is_of_rank(3))
    text = graph("y = ConvTranspose(x, w)", IMAGE, 4)
    keeps("add-unit-height", text, 17, {"w": (2, 3, 2, 2)}, is_of_rank(4))


@pytest.mark.parametrize(
    ("node", "check"), [("InstanceNormalization(b, k, k)", spares), ("Softmax(b)", fires)]
)
def test_a_group_normalisation_keeps_the_shape_that_it_restores(node, check):
    text = graph(f"a = Reshape(x, rows)  b = Reshape(a, groups)  y = {node}", "float[1,4,3,3] x", 3)
    weights = {"rows": np.int64([1, 4, 9]), "groups": np.int64([1, 2, 18]), "k": (2,)}
    check("merge-views", text, 17, weights)
