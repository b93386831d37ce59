from itertools import product

from cases import hit, miss
from helpers import graph
from transforms.lower.models import AS_GIVEN, image, of_rank

IMAGE = "float[1,2,H,W] x"


def declared(inputs, body, outputs="float[?,?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body} }}"


def has(*names):
    return lambda node: not node.attributes.keys().isdisjoint(names)


def transposed(attributes, image="float[1,2,4,4] x"):
    return declared(image, f"y = ConvTranspose<strides = [2, 3], {attributes}>(x, w)")


KERNEL = {"w": (2, 1, 3, 2)}
UNSPELLED = has("auto_pad", "output_shape")
MODES = ("SAME_UPPER", "SAME_LOWER", "VALID")


CHANNELS = "float[1,2,6,7] x"


def is_of_rank(rank):
    return lambda node: (
        node.op.endswith(("Conv", "ConvTranspose", "Pool")) and node.inputs[0].fact.rank == rank
    )


PADS = "pads = [1, 0, 0, 2]"


def has_both(node):
    return node.attribute("strides") and node.attribute("dilations")


def convolved(attributes, shape, op="Conv"):
    return graph(f"float[{shape}] x", f"y = {op}<{attributes}>(x, w, b)")


GROUPED = {"w": (4, 2, 2, 3), "b": (4,)}
STEPS = "group = 2, strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 3]"


def is_grouped(node):
    return node.attributes.get("group", 1) > 1


DECONVOLVED = image(
    "y = ConvTranspose<strides = [2, 3], dilations = [2, 1], group = 2, %s>(x, w, b)"
)

DECONVOLVED_OPTIONS = {"weights": {"w": (2, 2, 3, 3), "b": (4,)}, "illegal": has_both}


# fmt: off
CASES = [
    *(
        hit("spell-out-transposed-pads", f"{mode} with an output_padding of {extra}",
            transposed(f'auto_pad = "{mode}", output_padding = [{extra}, {2 * extra}]', IMAGE),
            weights=KERNEL, illegal=UNSPELLED)
        for mode, extra in list(product(MODES, (0, 1)))
    ),
    *(
        hit("spell-out-transposed-pads", f"{mode} with an output_shape",
            transposed(f'auto_pad = "{mode}", output_shape = [8, 11], output_padding = [0, 1]'),
            weights=KERNEL, illegal=UNSPELLED)
        for mode in ["NOTSET", *MODES]
    ),
    miss("spell-out-transposed-pads", "the output_shape is too large",
        transposed("output_shape = [10, 11]"), weights=KERNEL, illegal=UNSPELLED, sizes=[(4,)]),
    miss("spell-out-transposed-pads", "an output_shape for dynamic sizes",
        transposed("output_shape = [8, 11]", IMAGE), weights=KERNEL, illegal=UNSPELLED,
        sizes=[(4,)]),
    miss("spell-out-transposed-pads", "the pads are explicit already",
        transposed("group = 1"), weights=KERNEL),

    hit("spell-out-padding", "a strided Conv",
        of_rank('y = Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, w)', CHANNELS, 4),
        weights={"w": (2, 2, 3, 2)}, illegal=has("auto_pad")),
    hit("spell-out-padding", "a MaxPool",
        of_rank('y = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [2, 3]>(x)', CHANNELS, 4),
        weights={"w": (2, 2, 3, 2)}, illegal=has("auto_pad")),
    hit("spell-out-padding", "an AveragePool",
        of_rank('y = AveragePool<auto_pad = "SAME_LOWER", kernel_shape = [2, 3]>(x)', CHANNELS, 4),
        weights={"w": (2, 2, 3, 2)}, illegal=has("auto_pad")),
    miss("spell-out-padding", "VALID",
        of_rank('y = Conv<auto_pad = "VALID">(x, w)', CHANNELS, 4), weights={"w": (2, 2, 3, 2)},
        illegal=has("auto_pad")),
    miss("spell-out-padding", "the padding would be negative",
        of_rank('y = Conv<auto_pad = "SAME_UPPER", strides = [6, 7]>(x, w)', CHANNELS, 4),
        weights={"w": (2, 2, 3, 2)}, illegal=has("auto_pad")),
    miss("spell-out-padding", "dilations",
        of_rank("""y = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [2, 2],
            dilations = [2, 2]>(x)""",
            CHANNELS, 4), weights={"w": (2, 2, 3, 2)}, illegal=has("auto_pad")),
    miss("spell-out-padding", "a dilated Conv",
        graph("float[1,1,6] x", 'y = Conv<auto_pad = "SAME_UPPER", dilations = [2]>(x, w)'),
        weights={"w": (1, 1, 3)}, **AS_GIVEN, runs=False),

    hit("add-unit-height", "a ConvTranspose of a signal",
        of_rank("y = ConvTranspose<strides = [2], pads = [1, 0], output_padding = [1]>(x, w, b)",
            "float[1,2,5] x", 3), weights={"w": (2, 3, 4), "b": (3,)}, illegal=is_of_rank(3)),
    miss("add-unit-height", "an image",
        of_rank("y = ConvTranspose(x, w)", CHANNELS, 4), weights={"w": (2, 3, 2, 2)},
        illegal=is_of_rank(4)),

    hit("stride-before-dilation", "with pads and an output_padding",
        DECONVOLVED % f"{PADS}, output_padding = [1, 2]", **DECONVOLVED_OPTIONS),
    miss("stride-before-dilation", "auto_pad",
        DECONVOLVED % 'auto_pad = "SAME_UPPER"', **DECONVOLVED_OPTIONS),
    miss("stride-before-dilation", "an output_shape",
        DECONVOLVED % "output_shape = [15, 17]", **DECONVOLVED_OPTIONS),

    hit("add-unit-height", "a Conv with uneven pads",
        convolved("pads = [2, 0]", "N,2,L"), weights={"w": (3, 2, 3), "b": (3,)},
        illegal=is_of_rank(3)),
    hit("add-unit-height", "a MaxPool with indices",
        graph("float[N,2,6] x", "y, z = MaxPool<kernel_shape = [2], strides = [2]>(x)"),
        illegal=is_of_rank(3)),

    hit("pad-before-conv", "uneven pads", convolved(STEPS, "N,4,H,W"), weights=GROUPED,
        illegal=has("pads")),
    hit("pad-before-conv", "SAME padding of dynamic sizes",
        convolved('group = 2, auto_pad = "SAME_LOWER"', "N,4,H,W"), weights=GROUPED,
        illegal=has("auto_pad")),
    miss("pad-before-conv", "no padding", convolved("group = 2", "1,4,5,5"), weights=GROUPED,
        **AS_GIVEN),

    hit("conv-by-planes", "two planes", convolved("group = 1", "1,1,3,3,3"),
        weights={"w": (1, 1, 2, 2, 2), "b": (1,)}, illegal=is_of_rank(5)),
    hit("conv-by-planes", "groups, steps and dynamic sizes",
        convolved("group = 2, strides = [2,1,2], dilations = [2,2,1], pads = [1,0,2,3,1,0]",
            "N,4,D,H,W"), weights={"w": (4, 2, 3, 2, 1), "b": (4,)}, illegal=is_of_rank(5)),
    miss("conv-by-planes", "an image", convolved(STEPS, "1,4,5,5"), weights=GROUPED, **AS_GIVEN),
    miss("conv-by-planes", "too many planes", convolved("group = 1", "1,1,65,2,2"),
        weights={"w": (1, 1, 65, 1, 1), "b": (1,)}, illegal=is_of_rank(5)),

    hit("split-groups", "a Conv", convolved(STEPS, "N,4,H,W"), weights=GROUPED, illegal=is_grouped),
    hit("split-groups", "a ConvTranspose", convolved("group = 2", "N,2,3", "ConvTranspose"),
        weights={"w": (2, 3, 2), "b": (6,)}, illegal=is_grouped),
    miss("split-groups", "too many groups", convolved("group = 65", "1,65,3"),
        weights={"w": (65, 1, 2), "b": (65,)}, illegal=is_grouped),

    hit("conv-as-matmul", "computed weights",
        graph("float[1,2,5] x, float[3,2,2] w", "y = Conv(x, w)")),
    hit("conv-as-matmul", "groups, steps and dynamic sizes",
        convolved(STEPS, "N,4,H,W"), weights=GROUPED),
    miss("conv-as-matmul", "too many taps", convolved("group = 1", "1,1,70"),
        weights={"w": (1, 1, 65), "b": (1,)}),
]
# fmt: on
