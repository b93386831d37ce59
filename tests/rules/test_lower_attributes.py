"""Lowerings that keep the op, and change how its attributes are written."""

from itertools import product

import pytest
from rule_checks import keeps, lowers

IMAGE = "float[1,2,H,W] x"


def graph(inputs, body, outputs="float[?,?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body} }}"


def has(*names):
    return lambda node: not node.attributes.keys().isdisjoint(names)


def lacks_upper(node):
    return node.op == "Trilu" and "upper" not in node.attributes


def test_a_default_is_written_out_or_left_out():
    lowers("respell-default", graph(IMAGE, "y = Trilu(x)"), illegal=lacks_upper)
    lowers("respell-default", graph(IMAGE, "y = Trilu<upper = 1>(x)"), illegal=has("upper"))
    keeps("respell-default", graph(IMAGE, "y = Trilu<upper = 0>(x)"), illegal=has("upper"))
    keeps("respell-default", graph(IMAGE, "y = Trilu(x)"), illegal=["Trilu"])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize(("kernel", "stride", "pad"), [(2, 2, 1), (1, 2, 0), (3, 2, 0), (3, 3, 2)])
def test_ceil_mode(op, kernel, stride, pad):
    window = f"kernel_shape = [{kernel}, 2], strides = [{stride}, 2], pads = [{pad}, 0, {pad}, 1]"
    text = graph(IMAGE, f"y = {op}<{window}, ceil_mode = 1>(x)")
    sizes = [(n, n + 1) for n in range(2, 8)]
    lowers("pool-without-ceil-mode", text, 19, illegal=has("ceil_mode"), sizes=sizes)


@pytest.mark.parametrize(
    "more",
    [
        "ceil_mode = 1, count_include_pad = 1, pads = [1, 1, 1, 1]",
        "ceil_mode = 1, dilations = [2, 2]",
        'ceil_mode = 1, auto_pad = "SAME_UPPER"',
        "ceil_mode = 0",
    ],
)
def test_ceil_mode_stays(more):
    text = graph(IMAGE, f"y = AveragePool<kernel_shape = [2, 2], strides = [2, 2], {more}>(x)")
    keeps("pool-without-ceil-mode", text, 19, illegal=has("ceil_mode"), sizes=[(5, 6)])


def transposed(attributes, image="float[1,2,4,4] x"):
    return graph(image, f"y = ConvTranspose<strides = [2, 3], {attributes}>(x, w)")


KERNEL, UNSPELLED = {"w": (2, 1, 3, 2)}, has("auto_pad", "output_shape")
MODES = ("SAME_UPPER", "SAME_LOWER", "VALID")


@pytest.mark.parametrize(("mode", "extra"), list(product(MODES, (0, 1))))
def test_automatic_transposed_pads(mode, extra):
    text = transposed(f'auto_pad = "{mode}", output_padding = [{extra}, {2 * extra}]', IMAGE)
    lowers("spell-out-transposed-pads", text, 17, KERNEL, illegal=UNSPELLED)


@pytest.mark.parametrize("mode", ["NOTSET", *MODES])
def test_transposed_pads_from_a_shape(mode):
    text = transposed(f'auto_pad = "{mode}", output_shape = [8, 11], output_padding = [0, 1]')
    lowers("spell-out-transposed-pads", text, 17, KERNEL, illegal=UNSPELLED)


def test_transposed_pads_that_cannot_be_told():
    for text in (
        transposed("output_shape = [10, 11]"),
        transposed("output_shape = [8, 11]", IMAGE),
    ):
        keeps("spell-out-transposed-pads", text, 17, KERNEL, illegal=UNSPELLED, sizes=[(4,)])
    keeps("spell-out-transposed-pads", transposed("group = 1"), 17, KERNEL)


def test_uneven_deformable_pads():
    def is_uneven(node):
        return node.op == "DeformConv" and node.attribute("pads")[:2] != node.attribute("pads")[2:]

    inputs, weights = "float[1,1,4,4] x, float[1,8,4,6] o", {"w": (1, 1, 2, 2)}
    text = graph(inputs, "y = DeformConv<pads = [0, 2, 1, 1]>(x, w, o)")
    assert lowers("pad-before-deform-conv", text, 19, weights, is_uneven) == ["Pad", "DeformConv"]
    text = graph(inputs.replace("4,6", "5,5"), "y = DeformConv<pads = [1, 1, 1, 1]>(x, w, o)")
    keeps("pad-before-deform-conv", text, 19, weights)


def test_scatter_indices():
    def is_narrow(node):
        return node.op == "ScatterElements" and node.inputs[1].fact.dtype == 6

    body = 'y = ScatterElements<reduction = "add">(x, i, u)'
    text = graph("float[4] x, int32[2] i, float[2] u", body, "float[4] y")
    assert lowers("widen-scatter-indices", text, 18, None, is_narrow) == ["Cast", "ScatterElements"]
    keeps("widen-scatter-indices", text.replace("int32", "int64"), 18)


def test_scan_axes():
    def is_negative(node):
        return -1 in node.attribute("scan_input_axes", ()) + node.attribute("scan_output_axes", ())

    body = """t, y = Scan<num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [-1],
        body = b (float[2] a, float[2] e) => (float[2] o, float[2] p)
        { o = Add(a, e)  p = Relu(o) }>(s, x)"""
    text = graph("float[2] s, float[2,N] x", body, "float[2] t, float[2,N] y")
    lowers("count-scan-axes-from-front", text, illegal=is_negative)
    keeps("give-scan-a-state", text)


def test_scan_state():
    body = "y = Scan<num_scan_inputs = 1, body = b (float[2] e) => (float[2] p) { p = Relu(e) }>(x)"
    text = graph("float[N,2] x", body, "float[N,2] y")
    lowers("give-scan-a-state", text, illegal=lambda n: n.op == "Scan" and len(n.inputs) == 1)
