import numpy as np
import pytest
from helpers import checked, parse, random_feed
from targets.checks import POOL, TRILINEAR, LimitTests, model_of, runs_right

NORM = "n = LayerNormalization(x, scale, scale)"
BOTH_WAYS = model_of(
    """s = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, r)  y = Flatten<axis = 2>(s)""",
    w=(2, 8, 4),
    r=(2, 8, 2),
)


class TestLimits(LimitTests):
    target = "ncnn"
    lowered = {
        "resize-rank": TRILINEAR,
        "floats-only": "b = Cast<to = 9>(ids)  u = Unsqueeze(b, first)  y = Cast<to = 1>(u)",
        "no-cast": "c = Greater(x, half)  y = Cast<to = 1>(c)",
        "integer-sum": """g = Greater(x, half)  c = Cast<to = 7>(g)  s = Add(c, c)
            y = Cast<to = 1>(s)""",
        "many-axes": model_of(
            "r = Reshape(x, s)  m = Softmax<axis = 2>(r)  y = Flatten(m)",
            s=np.int64([2, 3, 2, 1, 2]),
        ),
        "batch-axis": f"{NORM}  y = Concat<axis = 0>(n, x)",
        "batch-constant": f"{NORM}  y = Sub(n, block)",
        "batch-columns": "g = Flatten(x)  t = Transpose<perm = [1, 0]>(g)  y = MatMul(g, t)",
        "batch-einsum": 'y = Einsum<equation = "bik,bjk->bij">(x, x)',
        "recurrent-form": BOTH_WAYS,
        "recurrent-reader": BOTH_WAYS,
        "lookup-form": "y = Gather<axis = 0>(table, ids)",
        "untried-indices": parse(
            "(int32[2,4] i) => (float[2,4,3] y) { y = Gather(w, i) }", w=(5, 3)
        ),
        "several-indices": model_of("y = Gather<axis = 1>(x, i)", i=np.int64([2, 0])),
        "slice-steps": "y = Slice(x, zero, nine, two, two)",
        "axis-as-input": "y = ReduceSum(x, first)",
        "several-axes": "y = ReduceMax<axes = [1, 2]>(x)",
        "default-attribute": "y = Transpose(x)",
        "scalar": model_of(
            "m = ReduceMean<axes = [0]>(v)  s = Reshape(m, none)  y = Mul(x, s)", none=np.int64([])
        ),
        "instance-norm-rank": model_of("y = InstanceNormalization(x, k, k)", k=(3,)),
        "bias-shape": "g = Flatten<axis = 2>(x)  y = Gemm(g, matrix, half)",
        "negative-base": "y = Pow(x, three)",
        "computed-exponent": "p = Exp(x)  y = Pow(p, x)",
        "slope-axis": "y = PRelu(x, scale)",
        "no-bias": "y = LayerNormalization(x, scale)",
        "auto-pad": f'y = MaxPool<{POOL}, auto_pad = "SAME_UPPER">(image)',
        "uneven-pads": f"y = AveragePool<{POOL}, pads = [0, 0, 1, 1]>(image)",
        "shuffle-order": parse(
            "(float[1,8,2,2] x) => (float[1,2,4,4] y) { y = DepthToSpace<blocksize = 2>(x) }"
        ),
        "resize-places": """y = Resize<mode = "linear",
            coordinate_transformation_mode = "asymmetric">(image, , , sizes)""",
        "nearest-rounding": "y = Resize(image, , , sizes)",
        "negative-pads": model_of(
            'y = Pad<mode = "constant">(x, p)', p=np.int64([0, 0, 1, 0, 0, -1])
        ),
    }
    reported = {
        "infinite-number": "y = Add(x, low)",
        "passed-input": "y = Identity(x)",
    }
    # A few, since pnnx takes a third of a second for each model.
    failing = (
        "no-cast",
        "resize-rank",
        "batch-axis",
        "recurrent-form",
        "slice-steps",
        "axis-as-input",
        "negative-base",
        "negative-pads",
    )


@pytest.mark.parametrize(
    ("call", "is_kept"),
    [
        ("s = LSTM<hidden_size = 2>(x, w, r, , , zeros, zeros)", True),
        ("s = LSTM<hidden_size = 2>(x, w, r, , , state, state)", False),
        ("s = LSTM<hidden_size = 2>(x, w, r, , , , , peepholes)", False),
        ("s = LSTM<hidden_size = 2, clip = 0.3>(x, w, r)", False),
        ('s = RNN<hidden_size = 2, activations = ["Relu"]>(x, u, k)', False),
        ("steps, s = RNN<hidden_size = 2>(x, u, k)", False),
    ],
)
def test_a_recurrent_layer_that_pnnx_would_misread_is_unrolled(call, is_kept):
    weights = {"w": (1, 8, 4), "r": (1, 8, 2), "u": (1, 2, 4), "k": (1, 2, 2), "peepholes": (1, 6)}
    zeros = np.zeros((1, 3, 2), np.float32)
    model = model_of(f"{call}  y = Neg(s)", zeros=zeros, state=zeros.shape, **weights)
    report = checked(model, target="ncnn").report
    assert not report.blockers
    assert ("unroll-recurrence" not in report.rewrites) == is_kept


@pytest.mark.parametrize("rows", [7, 8])
def test_indices_are_bounded_if_pnnx_would_try_one_beyond_the_table(rows, runtimes):
    model = model_of("y = Gather(types, ids)", types=(rows, 3))
    feed = {"ids": np.int64([[3, 1, 0, 6], [0, 2, 0, 0]])}
    result = checked(model, [feed], target="ncnn")
    ops = [node.op_type for node in result.model.graph.node]
    assert ops == (["Clip", "Gather"] if rows == 7 else ["Gather"])
    assert runs_right(runtimes("ncnn"), result.model, feed)


def test_the_token_that_ends_a_text_is_compared_with_another_vector(runtimes):
    model = model_of(
        """e = Gather(table, ids)  i = Cast<to = 6>(ids)  a = ArgMax<axis = 1>(i)
        p = Concat<axis = 1>(rows, a)  g = GatherND(e, p)
        m = GlobalAveragePool(signal)  f = Flatten(m)  t = Transpose(f)  y = MatMul(g, t)""",
        rows=np.int64([[0], [1]]),
    )
    feed = random_feed(model, [2]) | {"ids": np.int64([[3, 15, 0, 5], [0, 2, 9, 9]])}
    result = checked(model, [feed], target="ncnn")
    assert not result.report.blockers
    assert runs_right(runtimes("ncnn"), result.model, feed)


@pytest.mark.parametrize("target", ["ncnn", "opencv4", "opencv"])
def test_masked_attention_runs_in_floats(target, runtimes):
    model = model_of(
        """e = Gather<axis = 0>(table, ids)  s = MatMul(e, matrix)  b = Cast<to = 9>(ids)
        u = Unsqueeze(b, first)  a = And(u, mask)  w = Where(a, half, low)  t = Add(s, w)
        p = Softmax(t)  n = IsNaN(p)  z = Constant<value_float = 0.0>()  y = Where(n, z, p)"""
    )
    feed = {"ids": np.int64([[3, 1, 0, 5], [0, 2, 0, 0]])}
    result = checked(model, [feed], target=target)
    assert not result.report.blocked
    assert runs_right(runtimes(target), result.model, feed)


@pytest.mark.slow
def test_an_argmax_is_an_integer_output(runtimes):
    model = parse("(float[1,2,9] x) => (int64[1,2] y) { y = ArgMax<axis = 2, keepdims = 0>(x) }")
    feed = {"x": np.float32([[[0, 1, 2, 3, 4, 5, 6, 7, 8], [0, 1, 0, 7, 0, 7, 0, 0, -np.inf]]])}
    result = checked(model, [feed], target="ncnn")
    assert not result.report.blocked
    assert runs_right(runtimes("ncnn"), result.model, feed)
