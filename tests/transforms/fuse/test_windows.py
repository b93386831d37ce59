import numpy as np
import onnx
import pytest
from cases import hit, miss
from helpers import floats, graph, simplified


def padded_bytes(window, widths=(0, 0, 1, 0, 0, 1), more="", channels=2):
    text = f"""(uint8[N,2,6] x) => (float[N,C,L] y{more}) {{
        r = Cast<to = 1>(x)   p = Pad(r, widths)   {window} }}"""
    return text, 19, {"w": (2, channels, 3), "widths": np.array(widths)}


def padded_by(mode):
    return f"""(float[N,2,6] x) => (float[N,2,L] y) <int64[6] widths = {{0, 0, 1, 0, 0, 1}}> {{
        p = Pad<mode = "{mode}">(x, widths)   y = %s }}"""


def padded_pool(op):
    return f"""(uint8[1,2,%s] x) => (float[1,2,L] y) {{
        r = Cast<to = 1>(x)   p = Pad(r, widths, fill)   y = {op}<kernel_shape = [2]>(p) }}"""


def ceiled(pool):
    return f"""(float[1,1,7,6] x) => (float[1,1,A,B] y) {{
        y = {pool}, strides = [2, 2], ceil_mode = 1>(x) }}"""


SIGNAL = "float[2,2,6] x"
CONV = {"w": (2, 2, 3)}
PADDED = "p = Pad(x, [0,0,1,0,0,1])"


def padded(window, widths, fill=0, before="Identity", kind="float"):
    text = f"""({kind}[N,2,6] x) => (float[N,2,L] y) {{
        f = Cast<to = 1>(x)   a = {before}(f)   p = Pad(a, widths, fill)   y = {window} }}"""
    return text, 17, {"w": (2, 2, 3), "widths": np.array(widths)} | floats(fill=fill)


CEIL_MODE = """(float[1,1,%s] x) => (float[1,1,A,B] y) {
    y = %s<kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x) }"""


# fmt: off

def same_padded(conv="strides = [2]", kernel=3, sides="front, back", fill="", in_floats=False):
    """Pads as TensorFlow does for a kernel of 3 and a stride of 2."""
    steps = "f = Cast<to = 1>(n) h = Div(f, 2.0) c = Ceil(h) e = Sub(c, 1.0) m = Mul(e, 2.0)"
    floats = f"{steps} r = Add(m, 3.0) d = Sub(r, f) t = Cast<to = 7>(d)"
    whole = "h = Add(n, [1]) c = Div(h, [2]) m = Mul(c, [2]) r = Add(m, [1]) t = Sub(r, n)"
    body = f"""n = Shape<start = 2>(x) {floats if in_floats else whole}
        front = Div(t, [2]) back = Sub(t, front)
        pads = Concat<axis = 0>([0,0], {sides.replace(",", ", [0,0],")})
        p = Pad(x, pads{fill}) y = Conv<{conv}>(p, w)"""
    return graph("float[1,2,N] x", body), 17, {"w": (3, 2, kernel)}


LENGTHS = [(5,), (6,), (9,)]


def max_pool(attributes, length="6", outputs="y"):
    return graph(f"float[1,2,{length}] x", f"{outputs} = MaxPool<{attributes}>(x)")


CASES = [
    hit("fuse-pad-into-conv", "zeros are added to its own pads",
        *padded("Conv<pads = [1, 0]>(p, w)", [0, 0, 1, 0, 0, 2]), left="Conv"),
    *(
        miss("fuse-pad-into-conv", f"the mode is {mode}",
            padded_by(mode) % "Conv(p, w)", weights={"w": (2, 2, 3)})
        for mode in ["reflect", "edge"]
    ),
    miss("fuse-pad-into-conv", "the channels are padded",
        *padded_bytes("y = Conv(p, w)", (0, 1, 1, 0, 0, 1), channels=3)),
    miss("fuse-pad-into-conv", "the pads have another rank",
        graph(SIGNAL, f"{PADDED} y = Conv<pads = [1,1,1,1]>(p, w)"), weights=CONV, runs=False),
    miss("fuse-pad-into-conv", "a fill other than 0",
        *padded("Conv(p, w)", [0, 0, 1, 0, 0, 1], fill=1.5)),
    miss("fuse-pad-into-conv", "a negative pad", *padded("Conv(p, w)", [0, 0, -1, 0, 0, 1])),
    miss("fuse-pad-into-conv", "auto_pad",
        *padded('Conv<auto_pad = "SAME_UPPER">(p, w)', [0, 0, 1, 0, 0, 1])),

    hit("fuse-pad-into-pool", "zeros before an AveragePool",
        *padded("AveragePool<kernel_shape = [2]>(p)", [0, 0, 1, 0, 0, 1]), left="AveragePool"),
    hit("fuse-pad-into-pool", "zeros after a Relu before a MaxPool",
        *padded("MaxPool<kernel_shape = [2]>(p)", [0, 0, 1, 0, 0, 1], before="Relu", kind="int8"),
        left="Cast Relu MaxPool"),
    hit("fuse-pad-into-pool", "minus infinity before a MaxPool",
        *padded("MaxPool<kernel_shape = [2]>(p)", [0, 0, 1, 0, 0, 1], -np.inf, kind="int8")),
    *(
        miss("fuse-pad-into-pool", f"the mode is {mode}",
            padded_by(mode) % "AveragePool<kernel_shape = [2]>(p)")
        for mode in ["reflect", "edge"]
    ),
    miss("fuse-pad-into-pool", "a window could hold only padding",
        *padded_bytes("y = MaxPool<kernel_shape = [1]>(p)")),
    miss("fuse-pad-into-pool", "dilations",
        *padded_bytes("y = MaxPool<kernel_shape = [2], dilations = [2]>(p)")),
    miss("fuse-pad-into-pool", "ceil_mode",
        *padded_bytes("y = MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(p)")),
    miss("fuse-pad-into-pool", "a pool's indices count the padding",
        *padded_bytes("y, i = MaxPool<kernel_shape = [2]>(p)", more=", int64[N,C,L] i")),
    miss("fuse-pad-into-pool", "a fill that may win in a MaxPool",
        padded_pool("MaxPool") % 4,
        weights={"widths": np.array([0, 0, 1, 0, 0, 1])} | floats(fill=1)),
    miss("fuse-pad-into-pool", "a fill other than 0 in an AveragePool",
        padded_pool("AveragePool") % 4,
        weights={"widths": np.array([0, 0, 1, 0, 0, 1])} | floats(fill=1)),
    miss("fuse-pad-into-pool", "the data of a MaxPool may be empty",
        padded_pool("MaxPool") % "W",
        weights={"widths": np.array([0, 0, 1, 0, 0, 1])} | floats(fill=0)),
    miss("fuse-pad-into-pool", "the data of an AveragePool may be empty",
        padded_pool("AveragePool") % "W",
        weights={"widths": np.array([0, 0, 1, 0, 0, 1])} | floats(fill=0)),
    miss("fuse-pad-into-pool", "a window of a MaxPool could hold only padding",
        padded_pool("MaxPool") % 4,
        weights={"widths": np.array([0, 0, 2, 0, 0, 0])} | floats(fill=0)),
    miss("fuse-pad-into-pool", "a window of an AveragePool could hold only padding",
        padded_pool("AveragePool") % 4,
        weights={"widths": np.array([0, 0, 2, 0, 0, 0])} | floats(fill=0)),
    miss("fuse-pad-into-pool", "pads beside auto_pad VALID",
        graph(SIGNAL,
            f"""{PADDED} y = AveragePool<kernel_shape = [3], auto_pad = "VALID", pads = [1,1],
                count_include_pad = 1>(p)""")),
    miss("fuse-pad-into-pool", "zeros may beat negative data",
        *padded("MaxPool<kernel_shape = [2]>(p)", [0, 0, 1, 0, 0, 1], kind="int8")),
    miss("fuse-pad-into-pool", "the data may be NaN",
        *padded("MaxPool<kernel_shape = [2]>(p)", [0, 0, 1, 0, 0, 1], before="Relu")),
    miss("fuse-pad-into-pool", "the pool's own padding is not counted",
        *padded("AveragePool<kernel_shape = [3], pads = [1, 1]>(p)", [0, 0, 1, 0, 0, 1])),
    miss("fuse-pad-into-pool", "the fill of a MaxPool is an input",
        padded_pool("MaxPool").replace("] x", "] x, float fill") % 4,
        weights={"widths": np.array([0, 0, 1, 0, 0, 1])}),

    hit("settle-ceil-mode", "the last window of a MaxPool starts in the padding",
        CEIL_MODE % ("7,6", "MaxPool"), left="MaxPool"),
    hit("settle-ceil-mode", "the last window of an AveragePool starts in the padding",
        CEIL_MODE % ("7,6", "AveragePool"), left="AveragePool"),
    miss("settle-ceil-mode", "auto_pad",
        ceiled('MaxPool<kernel_shape = [2, 3], auto_pad = "SAME_UPPER"')),
    miss("settle-ceil-mode", "dilations",
        ceiled("MaxPool<kernel_shape = [2, 2], pads = [1, 1, 1, 1], dilations = [1, 2]")),
    miss("settle-ceil-mode", "the padding is counted",
        ceiled("AveragePool<kernel_shape = [2, 3], pads = [1, 1, 1, 1], count_include_pad = 1")),
    miss("settle-ceil-mode", "auto_pad SAME_LOWER",
        graph("float[1,1,6,6] x",
            """y = MaxPool<kernel_shape = [1,3], strides = [2,1], auto_pad = "SAME_LOWER",
                ceil_mode = 1>(x)"""),
        22, runs=False),
    miss("settle-ceil-mode", "no window of a MaxPool is dropped", CEIL_MODE % ("6,6", "MaxPool")),
    miss("settle-ceil-mode", "no window of an AveragePool is dropped",
        CEIL_MODE % ("6,6", "AveragePool")),
    hit("fuse-same-padding", "pads computed in integers", *same_padded(), left="Conv",
        sizes=[(1,), (2,), *LENGTHS]),
    hit("fuse-same-padding", "pads computed in floats, of a bounded size",
        *same_padded(in_floats=True), left="Conv", max_dim=4096),
    miss("fuse-same-padding", "floats would round a large size", *same_padded(in_floats=True)),
    miss("fuse-same-padding", "the larger pad is in front", *same_padded(sides="back, front")),
    miss("fuse-same-padding", "the kernel is another", *same_padded(kernel=2)),
    miss("fuse-same-padding", "it pads with ones", *same_padded(fill=", 1.0")),
    miss("fuse-same-padding", "the Conv pads too", *same_padded("strides = [2], pads = [1,1]")),
    miss("fuse-same-padding", "the Conv is dilated",
         *same_padded("strides = [2], dilations = [2]"), sizes=LENGTHS),

    hit("drop-idle-attributes", "ceil_mode where the windows fit",
        max_pool("kernel_shape = [2], strides = [2], ceil_mode = 1")),
    hit("drop-idle-attributes", "ceil_mode with a stride of 1",
        max_pool("kernel_shape = [2], ceil_mode = 1", "N"), sizes=LENGTHS),
    hit("drop-idle-attributes", "storage_order without indices",
        max_pool("kernel_shape = [2], storage_order = 1")),
    hit("drop-idle-attributes", "count_include_pad without pads",
        graph("float[1,2,6] x", "y = AveragePool<kernel_shape = [2], count_include_pad = 1>(x)")),
    hit("drop-idle-attributes", "the dilation of a single tap",
        graph("float[1,2,6] x", "y = Conv<dilations = [3]>(x, w)"), 17, {"w": (2, 2, 1)}),
    miss("drop-idle-attributes", "ceil_mode may add a window",
         max_pool("kernel_shape = [2], strides = [2], ceil_mode = 1", "N"), sizes=LENGTHS),
    miss("drop-idle-attributes", "the indices are read",
         max_pool("kernel_shape = [2], storage_order = 1", outputs="y, z")),
    miss("drop-idle-attributes", "there are pads to count",
         graph("float[1,2,6] x",
               "y = AveragePool<kernel_shape = [2], pads = [1,1], count_include_pad = 1>(x)")),
    miss("drop-idle-attributes", "two taps are dilated",
         max_pool("kernel_shape = [2], dilations = [2]")),
]
# fmt: on


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_settled_ceil_mode_passes_onnx_s_full_check(op):
    text = """(float[1,1,%s] x) => (float[1,1,A,B] y) {
        y = %s<kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x) }"""
    onnx.checker.check_model(simplified(text % ("7,6", op)), full_check=True)
