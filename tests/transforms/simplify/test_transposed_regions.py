from cases import hit, miss
from helpers import branches, graph
from transforms.simplify.models import result_of

NHWC = "Transpose<perm = [0,2,3,1]>"
NCHW = "Transpose<perm = [0,3,1,2]>"
IMAGE = "float[N,4,4,4] x"

SQUEEZE_AND_EXCITE = """(float[N,3,4,5] x) => (float[N,3,1,1] y, float[N,A,B,C] z)
    <int64[8] widths = {0, 0, 1, 0, 0, 2, 0, 0}> {
    t = Transpose<perm = [0, 2, 3, 1]>(x)   m = Mul(t, w)   r = ReduceMean<axes = [1, 2]>(m)
    y = Transpose<perm = [0, 3, 1, 2]>(r)   p = Pad(m, widths)   c = Concat<axis = -1>(p, p)
    z = Transpose<perm = [0, 3, 1, 2]>(c) }"""


# fmt: off
CASES = [
    hit("transposed-regions", "a region between transposes",
        SQUEEZE_AND_EXCITE, weights={"w": (3,)}, left="Mul ReduceMean Pad Concat"),
    hit("transposed-regions", "an operand comes from a reduction of higher rank",
        graph("float[2,2,2,2] x, float[3,2,2,2,2] w",
            f"""t = {NHWC}(x) m = ReduceMax<axes = [0], keepdims = 0>(w)
                c = Concat<axis = 1>(t, m) y = {NCHW}(c)"""), left="ReduceMax Transpose Concat"),
    miss("transposed-regions", "a mean over the channels",
        graph(IMAGE, f"t = {NHWC}(x) m = ReduceMean<axes = [3]>(t) g = Mul(t, m) y = {NCHW}(g)"),
        skip=["cancel-layout-across-elementwise"]),
    miss("transposed-regions", "a node in it is kept",
        graph(IMAGE, f"t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c)"), keep=["c"]),
    miss("transposed-regions", "its last Transpose is kept",
        graph(IMAGE, f"t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c)"), keep=["y"]),
    miss("transposed-regions", "merge-transposes is skipped",
        graph(IMAGE, f"t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c)"),
        skip=["merge-transposes"]),
    miss("transposed-regions", "a part leaves in the other layout",
        graph(IMAGE, f"t = {NHWC}(x) a, z = Split<axis = 1>(t) y = {NCHW}(a)")),
    miss("transposed-regions", "an input of lower rank",
        graph(IMAGE + ", float[4] b", f"t = {NHWC}(x) a = Add(t, b) y = {NCHW}(a)")),
    miss("transposed-regions", "a reduction drops an axis",
        graph(IMAGE,
            f"""t = {NHWC}(x) m = ReduceMean<axes = [1], keepdims = 0>(t)
                y = Transpose<perm = [0,2,1]>(m)""")),
    miss("transposed-regions", "another input and output would need Transposes",
        graph(IMAGE + ", float[N,4,4,4] w",
            f"t = {NHWC}(x) c = Concat<axis = 1>(t, w) z = Softmax(c) y = {NCHW}(c)")),
    miss("transposed-regions", "a region that would need as many transposes stays",
        "(float[N,3] x) => (float[3,N] y) { t = Transpose(x) y = Tanh(t) }"),
    miss("transposed-regions", "an operand has an unknown rank",
        graph("float[2,2,2,2] x",
            f"t = {NHWC}(x) m = vendor.Mystery(x) c = Concat<axis = 1>(t, m) y = {NCHW}(c)"),
        runs=False),
]
# fmt: on


def test_a_softmax_is_not_computed_in_another_layout():
    body = f"t = {NHWC}(x) s = Softmax(t) y = {NCHW}(s)"
    assert "transposed-regions" not in result_of("float[2,2,2,2] x", body).report.rewrites


def test_a_reduction_that_drops_its_axis_ends_a_region():
    body = f"""t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c)
        z = ReduceMax<axes = [1], keepdims = 0>(t)"""
    assert "transposed-regions" in result_of("float[2,2,2,2] x", body).report.rewrites


def test_a_region_ends_at_a_branch():
    body = f"r = {NHWC}(x) k = Concat<axis = 1>(r, r) y = {NCHW}(k) z = If(c) " + branches(
        "t = Neg(r)", "t = Abs(r)"
    )
    assert "transposed-regions" in result_of("float[2,2,2,2] x, bool c", body).report.rewrites


def test_two_regions_do_not_both_count_the_transpose_between_them():
    steps = (f"t{n} = Transpose(c{n}) c{n + 1} = Concat<axis = 0>(t{n}, t{n})" for n in range(8))
    report = result_of("float[2,2] c0", " ".join(steps) + " y = Neg(c8)").report
    assert report.rewrites["transposed-regions"] == 4
