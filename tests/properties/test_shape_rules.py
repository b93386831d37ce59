"""Shape rules against onnxruntime, with random attributes and with sizes that include 0 and 1.

A strategy gives a graph's text. Its sizes N and M are tried as symbols and as numbers.
"""

import itertools

import numpy as np
import pytest
from facts import assert_true_facts, inferred
from helpers import parse, session
from hypothesis import given
from hypothesis import strategies as st

from onnxfold._shapes import PINNED_ZERO

SIZES = list(itertools.product((0, 1, 2, 3, 5, 8), (0, 1, 2, 6)))
INPUTS = "float[N] v, float[M] w, float[N,M] x, float[1,1,N,M] image, bool flag"
PRELUDE = """n = Shape(v)  m = Shape(w)
    zero = Constant<value = int64[1] {0}>()  one = Constant<value = int64[1] {1}>()"""

small = st.integers(-4, 6)
extremes = st.sampled_from([2**63 - 1, -(2**63) + 1, 2**31 - 1, -(2**31), 2**53, -(2**53), 99, -99])


def among(*choices):
    return st.sampled_from(choices)


def ints(name, *numbers):
    return f"{name} = Constant<value = int64[{len(numbers)}] {{{', '.join(map(str, numbers))}}}>() "


@st.composite
def number(draw, name, constants=small):
    """Text that makes `name` a vector of one integer, which may depend on the sizes."""
    size = draw(among("n", "m"))
    form = draw(among(None, None, "Identity", "Neg", "Add", "Sub", "Mul", "Div", "Min"))
    if form is None:
        return ints(name, draw(constants))
    if form in ("Identity", "Neg"):
        return f"{name} = {form}({size}) "
    other = draw(small.filter(bool))
    return ints(f"{name}_k", other) + f"{name} = {form}({size}, {name}_k) "


@st.composite
def vector(draw, name, count, constants=small):
    parts = [f"{name}{index}" for index in range(count)]
    made = "".join(draw(number(part, constants)) for part in parts)
    return f"{made} {name} = Concat<axis = 0>({', '.join(parts)}) "


@st.composite
def slices(draw):
    bounds = "".join(draw(number(name, small | extremes)) for name in ("start", "end"))
    step = draw(number("step", among(1, 1, -1, -1, 2, 3, -2, -3, 2**62, -(2**62))))
    return f"""{bounds} {step} y = Slice(v, start, end, zero, step)
        sizes = Concat<axis = 0>(n, m, one, n)  z = Slice(sizes, start, end, zero, step)"""


@st.composite
def reshapes(draw):
    entries = among("n", "m", "nm", "zero", "one", "rest", "rest", "two", "less", "half")
    target = ", ".join(draw(st.lists(entries, min_size=1, max_size=3)))
    return f"""{ints("rest", -1)} {ints("two", 2)} nm = Mul(n, m)  less = Sub(n, one)
        half = Div(m, two)  target = Concat<axis = 0>({target})
        y = Reshape<allowzero = {draw(among(0, 0, 1))}>({draw(among("x", "x", "v"))}, target)"""


@st.composite
def window(draw, op):
    pair = st.lists(st.integers(1, 3), min_size=2, max_size=2)
    kernel, mode = draw(pair), draw(among("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
    given = {"kernel_shape": kernel, "strides": draw(pair), "auto_pad": f'"{mode}"'}
    given["dilations"] = draw(st.just([1, 1]) | pair)
    if mode == "NOTSET":
        given["pads"] = [draw(st.integers(0, size - 1)) for size in kernel * 2]
    if op == "ConvTranspose":
        given["output_padding"] = [draw(st.integers(0, step - 1)) for step in given["strides"]]
        if not draw(st.integers(0, 4)):
            given["output_shape"] = [draw(st.integers(1, 9)) for _ in range(2)]
    attributes = ", ".join(f"{name} = {value}" for name, value in given.items())
    if op.endswith("Pool"):
        return f"y = {op}<{attributes}, ceil_mode = {draw(among(0, 1))}>(image)"
    ones = ", ".join(["1"] * (kernel[0] * kernel[1]))
    weights = f"k = Constant<value = float[1,1,{kernel[0]},{kernel[1]}] {{{ones}}}>()"
    return f"{weights} y = {op}<{attributes}>(image, k)"


@st.composite
def resizes(draw):
    if draw(st.booleans()):
        factor = among(0.2, 0.25, 0.3333333, 0.5, 0.6, 0.7, 1.0, 1.4, 1.5, 2.0, 3.0)
        scales = f"scales = Constant<value = float[2] {{{draw(factor)}, {draw(factor)}}}>()"
        return f'{scales} y = Resize(x, "", scales)'
    policy = draw(among("stretch", "not_larger", "not_smaller"))
    sizes = draw(vector("sizes", 2, st.integers(0, 9)))
    return f'{sizes} y = Resize<keep_aspect_ratio_policy = "{policy}">(x, "", "", sizes)'


@st.composite
def pads(draw):
    mode = draw(among("constant", "constant", "edge", "reflect", "wrap"))
    axis = ints("axis", draw(st.integers(-2, 1)))
    return f'{draw(vector("pads", 2))} {axis} y = Pad<mode = "{mode}">(x, pads, "", axis)'


@st.composite
def splits(draw):
    if draw(st.booleans()):
        count = draw(st.integers(2, 4))
        return f"{', '.join('yzpq'[:count])} = Split<num_outputs = {count}>(x)"
    return f"""{draw(number("head", st.integers(0, 3)))} tail = Sub(n, head)
        parts = Concat<axis = 0>(head, tail)  y, z = Split(x, parts)"""


@st.composite
def ranges(draw):
    made = "".join(f"{draw(number(name))} {name}_ = Squeeze({name}, zero) " for name in "abc")
    return f"{made} y = Range(a_, b_, c_)"


@st.composite
def growths(draw):
    op = draw(among("Expand(x, by)", "Expand(v, by)", "Tile(x, by)", "ConstantOfShape(by)"))
    return f"{draw(vector('by', 2, st.integers(-1, 3)))} y = {op}"


@st.composite
def reductions(draw):
    op = draw(among("ReduceSum", "ReduceMax", "ReduceMean", "ReduceProd", "ReduceMin"))
    axes = ints("axes", *draw(st.lists(st.integers(-2, 1), max_size=2, unique=True)))
    flags = f"keepdims = {draw(among(0, 1))}, noop_with_empty_axes = {draw(among(0, 1))}"
    return f"""{axes} y = {op}<{flags}>(x, axes)  {draw(vector("flat", 4))} {ints("square", 2, 2)}
        numbers = Reshape(flat, square)  z = {op}<{flags}>(numbers, axes)"""


@st.composite
def products(draw):
    equation = draw(among("ij,j", "ij,ij->ij", "ij,kj", "...j,...j", "ij,i->ji", "...,..."))
    operands = draw(among("x, x", "x, w", "x, v", "v, w", "image, x", "w, x"))
    op = draw(among(f'Einsum<equation = "{equation}">', "MatMul", "Add"))
    return f"y = {op}({operands})"


@st.composite
def arithmetic(draw):
    op = draw(among("Div", "Div", "Mod", "Mod<fmod = 1>", "Sub", "Mul", "Min", "Max"))
    comparison = draw(among("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"))
    # Not every version of onnxruntime survives an integer division by zero.
    return f"""{draw(number("a"))} {draw(number("b"))} is_zero = Equal(b, zero)
        divisor = Where(is_zero, one, b)  y = {op}(a, divisor)  z = {comparison}(y, a)
        p = Where(z, a, b)  q = Abs(y)"""


@st.composite
def casts(draw):
    through = draw(among(1, 1, 10, 11))
    kind = {1: "float", 11: "double"}.get(through, "float")
    scale = draw(among(2.0, 3.0, 7.0, 0.5, 0.1, 1.5))
    rounding = draw(among("Floor", "Ceil", "Identity", "Round"))
    return f"""{draw(number("a", st.integers(-300, 3000)))} z = Cast<to = {through}>(a)
        given = Constant<value = {kind} {{{scale}}}>()  scale = Cast<to = {through}>(given)
        scaled = {draw(among("Div", "Mul"))}(z, scale)  rounded = {rounding}(scaled)
        y = Cast<to = 7>(rounded)  p = Cast<to = {draw(among(2, 3, 6, 9, 13))}>(a)"""


@st.composite
def change(draw, source, result):
    """Text that makes one vector of another."""
    return draw(
        among(
            f"{result} = Relu({source})",
            f"{result} = Identity(w)",
            f"{result} = Add({source}, w)",
            f"{result} = Concat<axis = 0>({source}, w)",
            f"{result} = Slice({source}, one, n)",
            f"{result} = Slice({source}, zero, one)",
            f"{result} = Pad({source}, shrink)",
        )
    )


@st.composite
def branches(draw):
    return f"""{ints("shrink", 0, -2)} y = If(flag) <
        then_branch = yes () => (float[?] a) {{ {draw(change("v", "a"))} }},
        else_branch = no () => (float[?] b) {{ {draw(change("v", "b"))} }}>
        z = Concat<axis = 0>(y, v)  two = Add(one, one)  p = Less(n, two)"""


@st.composite
def carried(draw):
    first, second = (draw(among("a", "b")) for _ in range(2))
    return f"{draw(change(first, 'a2'))} {draw(change(second, 'b2'))} row = Identity(a)"


@st.composite
def loops(draw):
    going = draw(among("Identity(on)", "Identity(flag)", "Less(i, limit)"))
    return f"""{ints("shrink", 0, -2)} {draw(number("count"))} trips = Squeeze(count, zero)
        limit = Squeeze(one, zero)  yes = Equal(limit, limit)
        y, z, p, q = Loop(trips, {draw(among("yes", "flag", '""'))}, v, w) <body = body
            (int64 i, bool on, float[?] a, float[?] b)
            => (bool more, float[?] a2, float[?] b2, float[?] row, int64 index) {{
            more = {going}  {draw(carried())}  index = Identity(i) }}>"""


@st.composite
def scans(draw):
    axes = [f"scan_{side}_axes = [{draw(st.integers(-2, 1))}]" for side in ("input", "output")]
    return f"""{ints("shrink", 0, -2)} y, z, p = Scan(v, w, x) <num_scan_inputs = 1,
        {", ".join(axes)}, body = body (float[?] a, float[?] b, float[?] item)
            => (float[?] a2, float[?] b2, float[?] out) {{ {draw(carried())} out = Relu(item) }}>"""


FAMILIES = {
    "Slice": slices(),
    "Reshape": reshapes(),
    **{op: window(op) for op in ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool")},
    "Resize": resizes(),
    "Pad": pads(),
    "Split": splits(),
    "Range": ranges(),
    "Expand and Tile": growths(),
    "reductions": reductions(),
    "products": products(),
    "arithmetic": arithmetic(),
    "Cast": casts(),
    "If": branches(),
    "Loop": loops(),
    "Scan": scans(),
}


def build(body):
    """A model whose outputs are those of y, z, p and q that the text makes."""
    model = parse(f"({INPUTS}) => () {{ {PRELUDE} {body} }}", opset=19)
    for node in model.graph.node:
        for name in sorted(set(node.output) & set("yzpq")):
            model.graph.output.add(name=name)
    return model


def feed_of(n, m, flag):
    shapes = {"v": (n,), "w": (m,), "x": (n, m), "image": (1, 1, n, m)}
    feed = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    return feed | {"flag": np.array(flag)}


def pinned(model, feed):
    twin = type(model).FromString(model.SerializeToString())
    for value in twin.graph.input:
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=True):
            dim.dim_value, dim.denotation = size, PINNED_ZERO
    return twin


def runs_of(model):
    """The feeds that onnxruntime accepts, each with its outputs."""
    try:
        runtime = session(model)
    except Exception:
        return
    # An empty Einsum or Scan can end onnxruntime's process with a division by zero.
    may_be_empty = model.graph.node[-1].op_type not in ("Einsum", "Scan")
    for index, (n, m) in enumerate(SIZES):
        if not (n * m or may_be_empty):
            continue
        feed = feed_of(n, m, flag=bool(index % 3))
        try:
            outputs = runtime.run(None, feed)
        except Exception:
            continue
        yield feed, outputs


@pytest.mark.parametrize("family", FAMILIES)
def test_facts_hold_on_every_run(family):
    claims = []

    @given(FAMILIES[family], st.integers(0, 2))
    def check(body, offset):
        model = build(body)
        runs = list(runs_of(model))
        for propagator in (inferred(model), inferred(model, max_dim=8)):
            claims.extend(assert_true_facts(propagator, *run) for run in runs)
        for feed, outputs in runs[offset::3]:
            if family == "Loop" and not len(outputs[0]):
                continue  # after no trip, onnxruntime gives 0 for each size that is not declared
            claims.append(assert_true_facts(inferred(pinned(model, feed)), feed, outputs))

    check()
    assert sum(claims) > 500


@given(reshapes())
def test_reshape_facts_hold_for_non_empty_data_by_default(body):
    model = build(body)
    propagator = inferred(model, allow_empty=False)
    for feed, outputs in runs_of(model):
        if feed["x" if "(x, target)" in body else "v"].size:
            assert_true_facts(propagator, feed, outputs)


def test_resize_of_a_long_axis_allows_for_float32():
    text = '(uint8[N] v) => (uint8[?] y) { y = Resize(v, "", scales) }'
    model = parse(text, scales=np.array([255 / 256], np.float32))
    feed = {"v": np.zeros(2**19 + 1, np.uint8)}
    outputs = session(model).run(None, feed)
    assert len(outputs[0]) != len(feed["v"]) * 255 // 256
    for form in (model, pinned(model, feed)):
        assert assert_true_facts(inferred(form), feed, outputs)


def test_what_a_branch_needs_is_not_learned_outside_it():
    model = build("""y = If(flag) <
        then_branch = yes () => (float[?,?,?,?] a) {
            k = Constant<value = float[1,1,2,2] {1, 1, 1, 1}>()  a = Conv(image, k) },
        else_branch = no () => (float[?,?,?,?] b) { b = Identity(image) }>
        z = Greater(n, one)""")
    propagator, runs = inferred(model), list(runs_of(model))
    assert {bool(outputs[1].item()) for _, outputs in runs} == {False, True}
    for run in runs:
        assert_true_facts(propagator, *run)


@pytest.mark.parametrize("target", ["n, rest", "n, n, rest", "rest, m", "m, n, rest"])
def test_reshape_with_allowzero_and_a_zero_beside_the_minus_one(target):
    model = build(f"""{ints("rest", -1)} target = Concat<axis = 0>({target})
        y = Reshape<allowzero = 1>(x, target)""")
    propagator = inferred(model)
    assert sum(assert_true_facts(propagator, *run) for run in runs_of(model))
