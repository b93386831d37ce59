import numpy as np
import pytest
from helpers import checked, ops, parse
from rule_checks import fires, spares


def ints(**arrays):
    return {name: np.array(array, np.int64) for name, array in arrays.items()}


def grid(*ranges):
    return np.stack(np.meshgrid(*ranges, indexing="ij"), -1).astype(np.int64)


def gathered(indices, shape="2,3", axis=0):
    text = f"""(float[{shape}] x) => (float[A,B,C] y) {{
        f = Flatten<axis = 2>(x)   y = Gather<axis = {axis}>(f, i) }}"""
    return text, 17, ints(i=indices)


def test_ordered_gather():
    assert fires("drop-ordered-gather", *gathered([[0, 1], [2, 3], [4, 5]])) == ["Reshape"]
    assert fires("drop-ordered-gather", *gathered([[0, 1], [3, 4]])) == ["Slice", "Unsqueeze"]
    spares("drop-ordered-gather", *gathered([[1, 2], [4, 5]]))
    spares("drop-ordered-gather", *gathered([[0, 1], [2, 3]]))
    spares("drop-ordered-gather", *gathered([[0, 3], [1, 4], [2, 5]]))
    spares("drop-ordered-gather", *gathered([[0, 1, 2], [3, 5, 4]]))
    spares("drop-ordered-gather", *gathered([[0, 1, 2, 3], [3, 4, 5, 6]], shape="3,3"))
    spares("drop-ordered-gather", *gathered([[0, 1], [2, 3]], shape="2,2,2"))


COUNTERS = """<int64 i0 = {0}, int64 i1 = {1}, int64[1] last = {-1}> {
    s = Shape(x)   b = Gather(s, i0)   w = Gather(s, i1)   z = Shape(u)   n = Gather(z, i0)
    counted = Range(i0, b, i1)   rows = Unsqueeze(counted, last)   columns = Range(%s, n, i1)"""
LONG_ENOUGH = {"sizes": [(2, 5, 3), (1, 1, 1), (3, 4, 4)], "allow_empty": False}


def test_a_mask_that_is_read_up_to_a_length():
    text = f"""(float[B,W] x, float[N] u) => (float[B,M,1] y) {COUNTERS}
        starts = Mul(rows, w)   i = Add(columns, starts)   f = Flatten<axis = 2>(x)
        y = Gather(f, i) }}"""
    assert "Mul" not in fires("drop-ordered-gather", text % "i0", **LONG_ENOUGH)
    spares("drop-ordered-gather", text % "i1", **LONG_ENOUGH)
    spares("drop-ordered-gather", text % "i0", sizes=LONG_ENOUGH["sizes"])
    spares(
        "drop-ordered-gather",
        text.replace("(rows, w)", "(rows, rows)") % "i0",
        sizes=[(2, 5, 3)],
        allow_empty=False,
    )


def gathered_nd(indices, attributes=""):
    text = f"(float[2,3,4] x) => (float[A,B,C] y) {{ y = GatherND{attributes}(x, i) }}"
    return text, 17, ints(i=indices)


def test_ordered_gather_nd():
    assert fires("drop-ordered-gather-nd", *gathered_nd(grid([0, 1], [0, 1]))) == ["Slice"]
    spares("drop-ordered-gather-nd", *gathered_nd(grid([0, 1], [1, 2])))
    spares("drop-ordered-gather-nd", *gathered_nd(grid([0, 1], [0, 2])))
    spares("drop-ordered-gather-nd", *gathered_nd(grid([0, 1], [0, 0, 0])))
    spares("drop-ordered-gather-nd", *gathered_nd(grid([0], [0, 1])))
    spares("drop-ordered-gather-nd", *gathered_nd(grid([0, 1], [0, 1, 2]).transpose(1, 0, 2)))
    spares("drop-ordered-gather-nd", *gathered_nd([[[0]], [[1]]], "<batch_dims = 1>"))


def test_a_computed_grid():
    text = f"""(float[B,W] x, float[N] u) => (float[B,M] y) {COUNTERS}
        both = Max(rows, columns)   shape = Shape(both)   r = Expand(rows, shape)
        c = Expand(columns, shape)   p = Unsqueeze(r, last)   q = Unsqueeze(c, last)
        i = Concat<axis = -1>(p, q)   y = GatherND(x, i) }}"""
    assert "Expand" not in fires("drop-ordered-gather-nd", text % "i0", **LONG_ENOUGH)
    spares("drop-ordered-gather-nd", text.replace("(p, q)", "(p, p)") % "i0", **LONG_ENOUGH)


def scattered(indices, updates, attributes="", shape="2,4"):
    text = f"""(float[{shape}] x, float[{updates}] u) => (float[{shape}] y) {{
        y = ScatterND{attributes}(x, i, u) }}"""
    return text, 17, ints(i=indices)


def test_scatter_into_concat():
    start = grid([0, 1], [0, 1])
    assert fires("scatter-into-concat", *scattered(start, "2,2")) == ["Slice", "Concat"]
    middle = fires("scatter-into-concat", *scattered(grid([0, 1], [1, 2]), "2,2"))
    assert middle == ["Slice", "Slice", "Concat"]
    assert fires("scatter-into-concat", *scattered([[-1]], "1,4")) == ["Slice", "Concat"]
    assert fires("scatter-into-concat", *scattered([[0], [1]], "2,4")) == ["Identity"]
    spares("scatter-into-concat", *scattered(start, "2,2", '<reduction = "add">'))
    spares("scatter-into-concat", *scattered(grid([0], [0, 1]), "1,2"))
    spares("scatter-into-concat", *scattered(grid([-1, 0], [0, 1]), "2,2"))
    spares("scatter-into-concat", *scattered(grid([0, 1], [-1, 0]), "2,2"))
    spares("scatter-into-concat", *scattered([[-1]], "1,4", shape="N,4"))


def cut(how, **numbers):
    text = f"""(float[4,2] a, float[4,3] b) => (float[{"A,B" if "end" in numbers else "A"}] y) {{
        c = Concat<axis = 1>(a, b)   y = {how} }}"""
    return text, 17, ints(**numbers)


def test_cut_within_part():
    sliced = "Slice(c, start, end, axis)"
    assert fires("cut-within-part", *cut(sliced, start=[3], end=[5], axis=[1])) == ["Slice"]
    assert fires("cut-within-part", *cut("Gather<axis = 1>(c, i)", i=2)) == ["Gather"]
    spares("cut-within-part", *cut(sliced, start=[1], end=[3], axis=[1]))
    spares("cut-within-part", *cut(sliced, start=[0], end=[1], axis=[0]))
    spares("cut-within-part", *cut("Gather<axis = 1>(c, i)", i=-1))


def unfolded(spans, sources="xxx", orders=None, axis=1):
    lines, weights = [], ints(axes=[1])
    for n, (span, source) in enumerate(zip(spans, sources, strict=False)):
        weights |= ints(**{f"s{n}": span[:1], f"e{n}": span[1:]})
        order = orders[n] if orders else [0, 1, 2]
        lines.append(
            f"c{n} = Slice({source}, s{n}, e{n}, axes) w{n} = Transpose<perm={order}>(c{n})"
        )
    parts = ", ".join(f"w{n}" for n in range(len(spans)))
    text = f"""(float[N,8,3] x, float[N,8,3] z) => (float[N,A,B] y) {{
        {" ".join(lines)}   y = Concat<axis = {axis}>({parts}) }}"""
    return text, 17, weights


def test_windows():
    text = """(float[N,8] x) => (float[N,3,4] y) {
        a = Slice(x, i0, i4, last)   b = Slice(x, i2, i6, last)   c = Slice(x, i4, i8, last)
        j = Concat<axis = 1>(a, b, c)   y = Reshape(j, shape) }"""
    bounds = ints(last=[1], shape=[0, 3, 4], **{f"i{n}": [n] for n in range(0, 10, 2)})
    assert fires("windows-into-gather", text, weights=bounds) == ["Gather"]
    spans, swap = [(0, 3), (2, 5), (4, 7)], [0, 2, 1]
    assert "Slice" not in fires("windows-into-gather", *unfolded(spans, orders=[swap] * 3))
    assert "Slice" not in fires("windows-into-gather", *unfolded(spans, axis=2))
    spares("windows-into-gather", *unfolded(spans[:2]))
    spares("windows-into-gather", *unfolded(spans, sources="xxz"))
    spares("windows-into-gather", *unfolded(spans, orders=[swap, swap, [0, 1, 2]]))
    spares("windows-into-gather", *unfolded([(0, 3), (2, 5), (4, 6)]))
    spares("windows-into-gather", *unfolded(spans), fold_limit=0)


def conjunction(condition, shape="N"):
    return f"""(bool[{shape}] m, float[N] x) => (bool[N] y) <int64 i0 = {{0}}, int64 i1 = {{1}},
        float one = {{1}}> {{ s = Shape({"m" if shape == "N" else "x"})
        n = Squeeze(s)  r = Range(i0, n, i1)
        {"ones = Expand(one, s)" * ("ones" in condition)}  c = {condition}  y = And(c, m) }}"""


def test_true_condition():
    assert fires("drop-true-condition", conjunction("GreaterOrEqual(r, i0)")) == ["Identity"]
    assert fires("drop-true-condition", conjunction("Cast<to = 9>(ones)")) == ["Identity"]
    spares("drop-true-condition", conjunction("Greater(r, i0)"))
    spares("drop-true-condition", conjunction("LessOrEqual(r, i0)"))
    spares("drop-true-condition", conjunction("Cast<to = 9>(x)"))
    spares("drop-true-condition", conjunction("GreaterOrEqual(r, i0)", shape="1"))


def test_mask_broadcast():
    text = """(float[%s,4] x, bool[4] m, bool[3,1] o) => (float[3,4] y)
        <int64[2] shape = {3, 4}, float zero = {0}, float low = {-9}> {
        e = %s   b = Where(e, zero, low)   y = Add(x, b) }"""
    assert fires("drop-mask-broadcast", text % (3, "Expand(m, shape)")) == ["Where", "Add"]
    spares("drop-mask-broadcast", text % (1, "Expand(m, shape)"))
    spares("drop-mask-broadcast", text % (3, "And(m, o)"))


def guarded(scores, axis=-1, opset=17, kind="float"):
    text = f"""(bool[S,S,S] levels, bool[S,S] c) => ({kind}[S,S,S] y)
        <int64 i0 = {{0}}, int64 i1 = {{1}}, int64[1] last = {{1}}> {{
        q = Cast<to = {10 if kind == "float16" else 1}>(levels)
        z = Shape(q)   n = Gather(z, i0)   j = Range(i0, n, i1)   i = Unsqueeze(j, last)
        s = MatMul(q, q)   {scores}   p = Softmax<axis = {axis}>(m)
        nan = IsNaN(p)   y = Where(nan, zero, p) }}"""
    dtype = np.float16 if kind == "float16" else np.float32
    numbers = {"zero": 0, "hide": -np.inf, "low": np.finfo(dtype).min, "huge": np.inf}
    return text, opset, {name: np.array(number, dtype) for name, number in numbers.items()}


def test_nan_guard():
    text = """(int8[N,4] i, float[4,4] k) => (float[N,4] y) <float zero = {0}> { q = Cast<to = 1>(i)
        s = MatMul(q, w)   p = Softmax(s)   n = IsNaN(p)   y = Where(n, zero, p) }"""
    weights = {"w": (4, 4)}
    assert fires("drop-nan-guard", text, weights=weights) == ["Cast", "MatMul", "Softmax"]
    spares("drop-nan-guard", text, weights={"w": np.full((4, 4), 1e37, np.float32)})
    spares("drop-nan-guard", text.replace("(q, w)", "(q, k)"), weights=weights)
    spares("drop-nan-guard", text.replace("MatMul(q, w)", "Log(q)"), weights=weights)


CAUSAL = "d = LessOrEqual(j, i)  b = Where(d, zero, hide)  m = Add(s, b)"


@pytest.mark.parametrize("scores", [CAUSAL, "b = Where(c, zero, low)  m = Add(s, b)"])
def test_masks_that_leave_a_key(scores):
    assert "IsNaN" not in fires("drop-nan-guard", *guarded(scores))


@pytest.mark.parametrize(
    "scores",
    [
        "b = Where(c, zero, hide)  m = Add(s, b)",
        "b = Where(c, zero, huge)  m = Add(s, b)",
        "b = Where(c, zero, low)  a = Add(s, b)  m = Add(a, b)",
        "b = Where(c, zero, hide)  a = Mul(b, zero)  m = Add(s, a)",
        "b = Where(c, zero, low)  m = Div(s, b)",
        CAUSAL.replace("LessOrEqual", "Less"),
        CAUSAL.replace("m =", "e = Where(c, zero, hide)  a =") + "  m = Add(a, e)",
    ],
)
def test_masks_that_may_leave_no_key(scores):
    spares("drop-nan-guard", *guarded(scores))


def test_guards_that_stay_for_their_axis_or_type():
    spares("drop-nan-guard", *guarded(CAUSAL, axis=1))
    spares("drop-nan-guard", *guarded("b = Where(c, zero, low)  m = Add(s, b)", kind="float16"))


def test_constant_masks():
    text = """(int8[1,2,2] i) => (float[1,2,2] y) <float zero = {0}> { q = Cast<to = 1>(i)
        s = MatMul(q, q)   m = Add(s, b)   p = Softmax(m)   n = IsNaN(p)  y = Where(n, zero, p) }"""
    mask = np.array([[0, -np.inf], [0, -np.inf]], np.float32)
    fires("drop-nan-guard", text, weights={"b": mask})
    spares("drop-nan-guard", text, weights={"b": mask.T})


def einsum(equation, shape, weight, result="A,B,C", kind="float"):
    given = f"{kind}[{shape}] x" + (f", {kind}[{weight}] w" if isinstance(weight, str) else "")
    text = f'({given}) => ({kind}[{result}] y) {{ y = Einsum<equation = "{equation}">(x, w) }}'
    return text, 17, {} if isinstance(weight, str) else {"w": weight}


def test_einsum():
    assert fires("einsum-into-matmul", *einsum("tbh,oh->tbo", "T,B,4", (3, 4))) == ["MatMul"]
    assert fires("einsum-into-matmul", *einsum("...ij,...jk", "N,2,3", "N,3,4")) == ["MatMul"]
    assert fires("einsum-into-matmul", *einsum("bjk,bij->bik", "N,3,4", "N,2,3")) == ["MatMul"]


@pytest.mark.parametrize(
    "case",
    [
        ("bij,bkj->bik", "N,3,3", "N,3,3"),
        ("bij,jk->bki", "N,3,3", (3, 3)),
        ("bij,bjk->ikb", "3,3,3", (3, 3, 3)),
        ("bij,jk->bik", "N,3,3", (1, 3)),
        ("bij,jk->ik", "N,3,3", (3, 3), "A,B"),
        ("bij,bjk->bk", "3,3,3", (3, 3, 3), "A,B"),
        ("bij,ijk->bik", "3,3,3", (3, 3, 3)),
        ("bij,jkl->bikl", "N,3,3", (3, 3, 3), "A,B,C,D"),
        ("iij,jk->ik", "3,3,3", (3, 3), "A,B"),
        ("ij,k->ik", "3,3", (3,), "A,B"),
        ("ij,jk->ik", "3,3", "3,3", "A,B", "int64"),
    ],
)
def test_einsums_that_are_more_than_a_matmul(case):
    spares("einsum-into-matmul", *einsum(*case))


TRAINING = """(float[%s,4,5] x) => (float[N,4,5] y%s) {
    y, mean, var = BatchNormalization<training_mode = 1, epsilon = 0.1>(x, g, b, m, v) }"""
NORM = {"g": (4,), "b": (4,), "m": (4,), "v": (4,)}


def test_batch_of_one():
    left = fires("batch-of-one-into-instance-norm", TRAINING % (1, ""), weights=NORM)
    assert left == ["InstanceNormalization"]
    spares("batch-of-one-into-instance-norm", TRAINING % (2, ""), weights=NORM)
    spares("batch-of-one-into-instance-norm", TRAINING.replace(",5", "") % (1, ""), weights=NORM)
    inference = "(float[1,4,5] x) => (float[1,4,5] y) { y = BatchNormalization(x, g, b, m, v) }"
    spares("batch-of-one-into-instance-norm", inference, weights=NORM)
    means = parse(TRAINING % (1, ", float[4] mean"), **NORM)
    assert ops(checked(means).model) == ["BatchNormalization"]


def instances(scale, joined=(1, 4, 6), result=(2, 2, 6)):
    text = """(float[2,2,6] x) => (float[A,B,C] y) {
        r = Reshape(x, joined)   n = InstanceNormalization(r, g, g)   y = Reshape(n, result) }"""
    return text, 17, ints(joined=joined, result=result) | {"g": np.array(scale, np.float32)}


def test_instance_norm_batch():
    left = fires("unfold-instance-norm-batch", *instances([1, 2, 1, 2]))
    assert left == ["InstanceNormalization"]
    spares("unfold-instance-norm-batch", *instances([1, 2, 3, 4]))
    spares("unfold-instance-norm-batch", *instances([1, 2], joined=(1, 2, 12)))
    spares("unfold-instance-norm-batch", *instances([1, 2, 1, 2], result=(4, 1, 6)))


def test_instance_norm_of_a_dynamic_batch():
    text = """(float[N,2,6] x) => (float[N,2,6] y) <int64[3] joined = {1, -1, 6}> {
        s = Shape(x)   n = Shape<end = 1>(x)   t = Tile(g, n)   r = Reshape(x, joined)
        i = InstanceNormalization(r, t, t)   y = Reshape(i, s) }"""
    left = fires("unfold-instance-norm-batch", text, weights={"g": (2,)})
    assert left == ["InstanceNormalization"]


QUANTIZED = """(float[N,4] x) => (float[N,2] y) {
    q = QuantizeLinear<%s>(w, s)   d = DequantizeLinear<%s>(q, s)   t = Transpose(d)
    y = MatMul(x, t) }"""


def test_quantized_weight():
    weights = {"w": (2, 4), "s": np.array([0.01, 0.02], np.float32)}
    left = fires("transpose-quantized-weight", QUANTIZED % (("axis = 0",) * 2), weights=weights)
    assert left == ["QuantizeLinear", "DequantizeLinear", "MatMul"]
    whole = weights | {"s": np.float32(0.01)}
    fires("transpose-quantized-weight", QUANTIZED % (("axis = 5",) * 2), weights=whole)
    blocks = weights | {"s": np.array([[0.01, 0.02], [0.03, 0.04]], np.float32)}
    spares("transpose-quantized-weight", QUANTIZED % (("block_size = 2",) * 2), 21, blocks)


def test_a_shared_quantized_weight_is_not_copied():
    text = """(float[N,4] x) => (float[N,2] y, int8[2,4] z) <float s = {0.1}> {
        d = DequantizeLinear(w, s)   t = Transpose(d)   y = MatMul(x, t)   z = Mul(w, u) }"""
    text = text.replace("] x)", "] x, int8[4] u)")
    weights = {"w": np.arange(8, dtype=np.int8).reshape(2, 4)}
    fires("transpose-quantized-weight", text, weights=weights)
    spares("transpose-quantized-weight", text, weights=weights, fold_limit=0)


def test_sum_into_mean():
    text = """(T[N,4] x) => (T[N] y) <int64[1] axes = {1}, T count = {%d}> {
        s = ReduceSum<keepdims = 0>(x, axes)   y = Div(s, count) }"""
    assert fires("sum-into-mean", text.replace("T", "float") % 4) == ["ReduceMean"]
    spares("sum-into-mean", text.replace("T", "float") % 3)
    spares("sum-into-mean", text.replace("T", "int64") % 4)
    spares(
        "sum-into-mean",
        text.replace("T", "float").replace("N,4", "N,0") % 0,
        feeds=[{"x": np.zeros((2, 0), np.float32)}],
    )


def test_assignments_in_a_row_are_one_concat():
    steps = (f"x{n + 1} = ScatterND(x{n}, i{n}, u)" for n in range(4))
    text = f"(float[5,2] x0, float[1,2] u) => (float[5,2] x4) {{ {' '.join(steps)} }}"
    weights = ints(**{f"i{n}": [[n]] for n in range(4)})
    assert fires("scatter-into-concat", text, weights=weights) == ["Slice", "Concat"]


def test_cuts_that_end_or_start_within_a_part():
    text = """(float[2] a, float[2] b, float[2] c) => (float[N] y) {
        j = Concat<axis = 0>(a, b, c)   y = Slice(j, start, end) }"""
    assert fires("cut-within-part", text, weights=ints(start=[2], end=[6])) == ["Concat"]
    spares("cut-within-part", text, weights=ints(start=[2], end=[5]))
    spares("cut-within-part", text, weights=ints(start=[1], end=[4]))


def indexed(indices, shape="4", result="A,B", **weights):
    """`indices` computes i, from a counter r that is as long as u."""
    text = f"""(float[{shape}] x, float[N] u) => (float[{result}] y)
        <int64 i0 = {{0}}, int64 i1 = {{1}}, int64[1] first = {{0}}, int64[1] last = {{-1}}> {{
        z = Shape(u)   n = Squeeze(z)   r = Range(i0, n, i1)   {indices} }}"""
    return text, 17, ints(**weights)


@pytest.mark.parametrize(
    "indices",
    [
        "s = Cast<to = 6>(r)  i = Unsqueeze(s, first)  y = Gather(x, i)",
        "s = Mul(r, r)  t = Min(s, i1)  i = Unsqueeze(t, first)  y = Gather(x, i)",
        "v = Unsqueeze(x, last)  j = Mul(r, i0)  i = Reshape(j, pairs)  w = Gather<axis = 1>(v, i)"
        "  y = Flatten(w)",
    ],
)
def test_indices_that_do_not_count(indices):
    spares("drop-ordered-gather", *indexed(indices, "N", pairs=[1, -1]))


@pytest.mark.parametrize(
    ("indices", "shape", "result"),
    [
        ("i = Reshape(r, pairs)  y = GatherND(x, i)", "N,N", "A"),
        ("c = Unsqueeze(r, last)  i = Concat<axis = 0>(c, c)  y = GatherND(x, i)", "N", "A"),
        ("s = Reshape(r, cube)  y = GatherND(x, s)", "N", "A,B"),
        (
            "s = Sub(r, i0)  c = Unsqueeze(s, last)  i = Expand(c, twice)  y = GatherND(x, i)",
            "N",
            "A,B",
        ),
        ("y = GatherND(x, two)", "N", "A"),
    ],
)
def test_grids_that_are_not_read_in_order(indices, shape, result):
    weights = {"pairs": [-1, 2], "cube": [2, -1, 1], "twice": [2, 1, 1], "two": [[0], [1]]}
    spares("drop-ordered-gather-nd", *indexed(indices, shape, result, **weights), sizes=[(4,)])


def test_a_counter_of_one_element_may_be_broadcast():
    text = """(bool[3] m, float[N] u) => (bool[3] y) <int64 i0 = {0}, int64 i1 = {1}> {
        z = Shape(u)   n = Squeeze(z)   r = Range(i0, n, i1)
        c = GreaterOrEqual(r, s)   y = And(m, c) }"""
    spares("drop-true-condition", text, 17, ints(s=[0, 1, 2]), sizes=[(1,)])


def test_windows_over_a_concat():
    text, opset, weights = unfolded([(n, n + 3) for n in range(0, 10, 2)], sources="j" * 5)
    text = text.replace("c0 =", "j = Concat<axis = 1>(x, z)   c0 =")
    assert fires("windows-into-gather", text, opset, weights) == ["Concat", "Gather", "Reshape"]


def test_an_assignment_between_transposes():
    text = """(float[2,2,5] x, float[2,2,2] u) => (float[2,2,5] y) {
        a = Transpose<perm = [2, 1, 0]>(x)   b = Transpose<perm = %s>(u)
        s = ScatterND(a, i, b)   y = Transpose<perm = [2, 1, 0]>(s) }"""
    weights = ints(i=[[0], [1]])
    assert fires("scatter-into-concat", text % [2, 1, 0], weights=weights) == ["Slice", "Concat"]
    fires("scatter-into-concat", text % [1, 0, 2], weights=weights)


def test_strided_windows_stay():
    text, opset, weights = unfolded([(0, 3), (2, 5), (4, 7)])
    spares(
        "windows-into-gather", text.replace("axes)", "axes, two)"), opset, weights | ints(two=[2])
    )


def test_a_guard_that_broadcasts():
    text = """(float[1,4] q, float[4,4] k, float[3,4] z) => (float[3,4] y) {
        s = MatMul(q, k)   p = Softmax(s)   n = IsNaN(p)   y = Where(n, z, p) }"""
    spares("drop-nan-guard", text)


def test_einsums_of_other_operands():
    three = (
        """(float[3,3] x) => (float[3,3] y) { y = Einsum<equation = "ij,jk,kl->il">(x, x, x) }"""
    )
    spares("einsum-into-matmul", three)
    spares("einsum-into-matmul", *einsum("j,jk->k", "3", (3, 3), "A"))
    spares("einsum-into-matmul", *einsum("ij,kj->ik", "3,3", "3,3", "A,B"))
    shared = """(float[3,3] x) => (float[3,3] y) {
        e = Einsum<equation = "ij,kj->ik">(x, w)   y = Mul(e, w) }"""
    spares("einsum-into-matmul", shared, weights={"w": (3, 3)}, fold_limit=0)


def test_float64_keeps_its_batch_norm():
    weights = {name: np.ones(4) for name in NORM}
    text = TRAINING.replace("float", "double") % (1, "")
    spares("batch-of-one-into-instance-norm", text, weights=weights)


def test_a_scale_that_is_tiled_by_another_period():
    text = """(float[N,2,6] x) => (float[N,2,6] y)
        <int64[3] joined = {1, -1, 6}, int64[1] two = {2}> {
        s = Shape(x)   n = Shape<end = 1>(x)   h = Div(n, two)   t = Tile(g, h)
        r = Reshape(x, joined)   i = InstanceNormalization(r, t, t)   y = Reshape(i, s) }"""
    spares("unfold-instance-norm-batch", text, weights={"g": (4,)})


def test_as_many_from_the_end_as_there_are():
    text = """(float[N] x) => (float[M] y) <int64[1] end = {9223372036854775807}> {
        n = Shape(x)   start = Neg(n)   y = Slice(x, start, end) }"""
    assert ops(checked(parse(text), sizes=[(0,), (3,)]).model) == ["Identity"]


def chain(step, length=12):
    """From v0 to v, each link by `step`."""
    links = (f"v{n + 1} = {step % f'v{n}'}" for n in range(length))
    return f"{' '.join(links)}   v = Identity(v{length})"


def test_long_chains_are_not_followed():
    counted = f"v0 = Add(r, i1)  {chain('Add(%s, i1)')}  c = Greater(v, i0)  y = And(c, m)"
    text = conjunction("").replace("c =   y = And(c, m)", counted)
    spares("drop-true-condition", text)
    masked = f"{CAUSAL.replace('m =', 'v0 =')}  {chain('Add(%s, s)')}  m = Add(v, s)"
    spares("drop-nan-guard", *guarded(masked))


@pytest.mark.parametrize(
    "scores",
    [
        "e = Cast<to = 1>(c)  m = Div(s, e)",
    ],
)
def test_scores_of_unknown_range(scores):
    spares("drop-nan-guard", *guarded(scores))


def test_a_counter_that_starts_elsewhere_is_not_reused():
    text = f"""(float[B,W] x, float[N] u) => (float[B,M,1] y) {COUNTERS % "i0"}
        end = Add(n, i1)   later = Range(i1, end, i1)   back = Add(later, last)
        starts = Mul(rows, w)   i = Add(back, starts)   f = Flatten<axis = 2>(x)
        y = Gather(f, i) }}"""
    spares("drop-ordered-gather", text, **LONG_ENOUGH)


def test_a_diagonal_is_no_box():
    text = "(float[2,2] x) => (float[2] y) { y = GatherND(x, i) }"
    spares("drop-ordered-gather-nd", text, weights=ints(i=[[0, 0], [1, 1]]))


def test_an_assignment_to_transposed_data():
    text = """(float[2,5] x, float[2,2] u) => (float[5,2] y) {
        a = Transpose(x)   y = ScatterND(a, i, u) }"""
    fires("scatter-into-concat", text, weights=ints(i=[[0], [1]]))
