import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import AS_GIVEN, image, of_rank


def pool(op, attributes, **more):
    return image(f"y = {op}<kernel_shape = [2, 3], {attributes}>(x)", **more)


DILATED = "dilations = [2, 1], strides = [1, 2]"
PADS = "pads = [1, 0, 0, 2]"


def with_indices(attributes, read=True):
    outputs = "float[?,?,?,?] y" + ", int64[?,?,?,?] i" * read
    return pool("MaxPool", attributes, outputs=outputs).replace("y = ", "y, i = ")


def has_more_outputs(node):
    return node.op == "MaxPool" and len(node.outputs) > 1


UNPOOLED = image(
    """p, i = MaxPool<kernel_shape = [3, 2], strides = [2, 2]>(x)
        y = MaxUnpool<kernel_shape = [3, 2], strides = [2, 2]>(p, i%s)"""
)

TOKENS = "float[1,2,4] x"

STRIDED_POOL = """(float[1,1,%s] x) => (float[1,1,?] y) {
    y = MaxPool<kernel_shape = [2], dilations = [2], strides = [2]>(x) }"""

IMAGE = "float[1,2,H,W] x"


def declared(inputs, body, outputs="float[?,?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body} }}"


def has(*names):
    return lambda node: not node.attributes.keys().isdisjoint(names)


def averaged(more):
    return declared(IMAGE, f"y = AveragePool<kernel_shape = [2, 2], strides = [2, 2], {more}>(x)")


CHANNELS = "float[1,2,6,7] x"


def padded_average_node(attributes):
    return f"AveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 1], {attributes}>"


def having(name):
    return {"illegal": lambda node: bool(node.attribute(name))}


SMALL_IMAGE = "float[1,1,4,4] x"


def is_whole(node):
    return node.op.endswith("Pool") and node.output.name == "y"


def of_volume(op, attributes):
    steps = "kernel_shape = [2, 3, 2], strides = [2, 1, 2], pads = [1, 0, 1, 0, 2, 1]"
    return graph("float[N,2,D,H,W] x", f"y = {op}<{steps}, {attributes}>(x)"), 19


def of_image(call, shape="N,2,5,6"):
    return graph(f"float[{shape}] x", f"y = {call}(x)"), 19


# fmt: off
CASES = [
    hit("drop-unused-outputs", "unread indices",
        with_indices(PADS, read=False), illegal=has_more_outputs),
    miss("drop-unused-outputs", "the indices are read",
        with_indices(PADS), illegal=has_more_outputs),
    miss("drop-unused-outputs", "it has one output",
        graph(TOKENS, "y = MaxPool<kernel_shape = [2]>(x)"), **AS_GIVEN),

    hit("pool-as-slices", "a dilated MaxPool", pool("MaxPool", DILATED), 19),
    hit("pool-as-slices", "a padded MaxPool of dynamic sizes",
        pool("MaxPool", f"{DILATED}, {PADS}", x="float[1,2,H,W]"), 19),
    hit("pool-as-slices", "a dilated AveragePool", pool("AveragePool", DILATED), 19),
    hit("pool-as-slices", "an AveragePool that counts its padding",
        pool("AveragePool", f"{PADS}, count_include_pad = 1"), 19),
    hit("pool-as-slices", "VALID ignores pads",
        graph(TOKENS, 'y = MaxPool<kernel_shape = [2], auto_pad = "VALID", pads = [1,1]>(x)')),
    hit("pool-as-slices", "data as long as the window", STRIDED_POOL % 3),
    miss("pool-as-slices", "the padding is not counted", pool("AveragePool", PADS), 19),
    hit("pool-as-slices", "padded integers",
        pool("MaxPool", PADS, x="int8[1,2,7,6]", outputs="int8[?,?,?,?] y"), 19),
    hit("pool-as-slices", "ceil_mode", pool("MaxPool", f"{DILATED}, ceil_mode = 1"), 19),
    hit("pool-as-slices", "auto_pad", pool("MaxPool", 'auto_pad = "SAME_UPPER"'), 19),
    miss("pool-as-slices", "the window is too large",
        image("y = MaxPool<kernel_shape = [9, 8]>(x)", "float[1,1,9,9]"), 19),
    miss("pool-as-slices", "the indices are read", with_indices(DILATED)),
    miss("pool-as-slices", "the data may be shorter than the window", STRIDED_POOL % "T"),

    hit("pool-indices-by-argmax", "a dilated window", with_indices(DILATED)),
    miss("pool-indices-by-argmax", "pads", with_indices(PADS)),
    miss("pool-indices-by-argmax", "storage_order", with_indices("storage_order = 1")),
    miss("pool-indices-by-argmax", "there are no indices", pool("MaxPool", DILATED)),

    hit("unpool-as-scatter", "after a MaxPool", UNPOOLED % ""),
    miss("unpool-as-scatter", "pads on both sides",
        (UNPOOLED % "").replace("strides", "pads = [1, 0, 0, 0], strides")
        .replace("[1, 0, 0, 0]", "[1, 0, 1, 0]")),
    miss("unpool-as-scatter", "an output shape",
        UNPOOLED % ", k", weights={"k": np.array([2, 2, 8, 8])}),
    miss("unpool-as-scatter", "a pad on one side",
        graph("float[1,1,2] x",
            "y = MaxUnpool<kernel_shape = [2], strides = [2], pads = [1,0]>(x, i)"),
        weights={"i": [[[0, 2]]]}),

    hit("norm-pool-by-average", "a padded third norm",
        pool("LpPool", f"p = 3, {PADS}"), 19, left={"AveragePool": 1}),
    hit("norm-pool-by-average", "dilations", pool("LpPool", "dilations = [2, 1]"), 19),
    miss("norm-pool-by-average", "ceil_mode",
        pool("LpPool", "strides = [2, 2], ceil_mode = 1"), 19),
    miss("norm-pool-by-average", "float16 would overflow",
        pool("LpPool", "p = 3", x="float16[1,2,7,6]", outputs="float16[?,?,?,?] y"), 19),
    miss("norm-pool-by-average", "AveragePool has no dilations yet",
        pool("LpPool", "dilations = [2, 1]"), 18),

    *(
        hit("pool-without-ceil-mode", f"{op}, kernel {kernel}, stride {stride}, pad {pad}",
            declared(IMAGE,
                f"""y = {op}<kernel_shape = [{kernel}, 2], strides = [{stride}, 2],
                    pads = [{pad}, 0, {pad}, 1], ceil_mode = 1>(x)"""),
            19, illegal=has("ceil_mode"), sizes=[(n, n + 1) for n in range(2, 8)])
        for op in ["MaxPool", "AveragePool", "LpPool"]
        for kernel, stride, pad in [(2, 2, 1), (1, 2, 0), (3, 2, 0), (3, 3, 2)]
    ),
    miss("pool-without-ceil-mode", "the padding is counted",
        averaged("ceil_mode = 1, count_include_pad = 1, pads = [1, 1, 1, 1]"), 19,
        illegal=has("ceil_mode"), sizes=[(5, 6)]),
    miss("pool-without-ceil-mode", "dilations",
        averaged("ceil_mode = 1, dilations = [2, 2]"), 19, illegal=has("ceil_mode"),
        sizes=[(5, 6)]),
    miss("pool-without-ceil-mode", "auto_pad",
        averaged('ceil_mode = 1, auto_pad = "SAME_UPPER"'), 19, illegal=has("ceil_mode"),
        sizes=[(5, 6)]),
    miss("pool-without-ceil-mode", "ceil_mode is off",
        averaged("ceil_mode = 0"), 19, illegal=has("ceil_mode"), sizes=[(5, 6)]),

    hit("pad-before-average", "the padding is counted",
        of_rank(f"y = {padded_average_node('count_include_pad = 1')}(x)", CHANNELS, 4), 19,
        illegal=has("pads")),
    hit("pad-before-average", "the padding is not counted",
        of_rank(f"y = {padded_average_node('strides = [2, 1]')}(x)", CHANNELS, 4), 19,
        illegal=has("pads")),
    hit("pad-before-average", "ceil_mode",
        of_rank(f"y = {padded_average_node('strides = [2, 2], ceil_mode = 1')}(x)", CHANNELS, 4),
        19, illegal=has("pads")),
    hit("pad-before-average", "dilations",
        of_rank(f"y = {padded_average_node('dilations = [2, 1]')}(x)", CHANNELS, 4), 19,
        illegal=has("pads")),
    hit("pad-before-average", "a dilated signal",
        graph("float[1,1,6] x",
            "y = AveragePool<kernel_shape = [2], dilations = [2], pads = [1,1]>(x)"), 19,
        **AS_GIVEN),
    hit("pad-before-average", "auto_pad",
        graph(TOKENS,
            'y = AveragePool<kernel_shape = [3], auto_pad = "SAME_UPPER", pads = [0,0]>(x)'),
        **having("pads")),
    miss("pad-before-average", "no pads",
        graph(SMALL_IMAGE, "y = AveragePool<kernel_shape = [2,2]>(x)")),

    hit("global-pool-as-reduction", "an average", *of_image("GlobalAveragePool", "N,2,H,W")),
    hit("global-pool-as-reduction", "a maximum", *of_image("GlobalMaxPool")),
    hit("global-pool-as-reduction", "a norm", *of_image("GlobalLpPool<p = 3>", "N,2,L")),
    miss("global-pool-as-reduction", "no spatial axes",
        *of_image("GlobalMaxPool", "2,3"), runs=False),
    hit("global-pool-as-window", "an average", *of_image("GlobalAveragePool")),
    hit("global-pool-as-window", "a norm", *of_image("GlobalLpPool<p = 3>")),
    miss("global-pool-as-window", "a dynamic size", *of_image("GlobalMaxPool", "1,2,L")),

    *(
        hit("pool-by-planes", f"{op} with {attributes}", *of_volume(op, attributes),
            illegal=is_whole, sizes=[(2, 5, 4, 3), (1, 2, 3, 6)])
        for op, attributes in [
            ("MaxPool", "dilations = [2, 1, 1]"), ("AveragePool", "ceil_mode = 1"),
            ("AveragePool", "count_include_pad = 1"), ("LpPool", "p = 2"),
        ]
    ),
    miss("pool-by-planes", "an image",
        *of_image("MaxPool<kernel_shape = [2, 2]>"), illegal=is_whole),
    miss("pool-by-planes", "the indices are read",
        graph("float[1,1,2,2,2] x", "y, z = MaxPool<kernel_shape = [2,2,2]>(x)"), illegal=is_whole),

    hit("pool-one-axis-at-a-time", "an average that leaves its padding out",
        *of_image("AveragePool<kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 2, 1]>"),
        illegal=is_whole),
    miss("pool-one-axis-at-a-time", "one axis",
        *of_image("MaxPool<kernel_shape = [1, 2]>"), illegal=is_whole),
    miss("pool-one-axis-at-a-time", "the indices are read",
        with_indices(DILATED), illegal=is_whole),

    hit("average-as-conv", "counted padding",
        *of_image(f"AveragePool<kernel_shape = [3, 3], {PADS}, count_include_pad = 1>")),
    miss("average-as-conv", "the padding is not counted",
        *of_image(f"AveragePool<kernel_shape = [3, 3], {PADS}>")),
    miss("average-as-conv", "ceil_mode",
        *of_image("AveragePool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>")),
    miss("average-as-conv", "the data may be shorter than the window",
        *of_image("AveragePool<kernel_shape = [3], strides = [2]>", "1,2,L")),

    miss("pad-before-average", "the last window reaches beyond counted padding",
        *of_image("AveragePool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, "
            "count_include_pad = 1>"), illegal=is_whole),

    hit("pool-by-planes", "known sizes need no Transpose",
        *of_image("MaxPool<kernel_shape = [2, 2, 2]>", "N,2,3,4,5"), illegal=is_whole,
        left={"Transpose": 0}),
    hit("pool-by-planes", "the planes are smaller than the window",
        *of_image("MaxPool<kernel_shape = [2, 3, 1]>", "1,2,D,H,W"), illegal=is_whole,
        sizes=[(3, 2, 2)]),
    miss("pool-one-axis-at-a-time", "the data may be shorter than the window",
        *of_image("MaxPool<kernel_shape = [3, 2]>", "1,2,H,W"), illegal=is_whole),
]
# fmt: on
