from cases import hit, miss
from helpers import graph
from transforms.lower.models import AS_GIVEN, of_rank


def has(name):
    return lambda node: name in node.attributes


CHANNELS = "float[1,2,6,7] x"


def padded_average_node(attributes):
    return f"AveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 1], {attributes}>"


def is_of_rank(rank):
    return lambda node: node.op == "ConvTranspose" and node.inputs[0].fact.rank == rank


IMAGE = "float[1,1,4,4] x"
TOKENS = "float[1,2,4] x"


def having(name):
    return {"illegal": lambda node: bool(node.attribute(name))}


# fmt: off
CASES = [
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

    hit("pad-before-average", "the padding is counted",
        of_rank(f"y = {padded_average_node('count_include_pad = 1')}(x)", CHANNELS, 4), 19,
        illegal=has("pads")),
    hit("pad-before-average", "the padding is not counted",
        of_rank(f"y = {padded_average_node('strides = [2, 1]')}(x)", CHANNELS, 4), 19,
        illegal=has("pads")),
    miss("pad-before-average", "ceil_mode",
        of_rank(f"y = {padded_average_node('strides = [2, 2], ceil_mode = 1')}(x)", CHANNELS, 4),
        19, illegal=has("pads")),
    miss("pad-before-average", "dilations",
        of_rank(f"y = {padded_average_node('dilations = [2, 1]')}(x)", CHANNELS, 4), 19,
        illegal=has("pads")),
    miss("pad-before-average", "a dilated signal",
        graph("float[1,1,6] x",
            "y = AveragePool<kernel_shape = [2], dilations = [2], pads = [1,1]>(x)"), 19,
        **AS_GIVEN),
    miss("pad-before-average", "auto_pad",
        graph(TOKENS,
            'y = AveragePool<kernel_shape = [3], auto_pad = "SAME_UPPER", pads = [0,0]>(x)'),
        **having("pads")),
    miss("pad-before-average", "no pads", graph(IMAGE, "y = AveragePool<kernel_shape = [2,2]>(x)")),

    hit("add-unit-height", "a ConvTranspose of a signal",
        of_rank("y = ConvTranspose<strides = [2], pads = [1, 0], output_padding = [1]>(x, w, b)",
            "float[1,2,5] x", 3), weights={"w": (2, 3, 4), "b": (3,)}, illegal=is_of_rank(3)),
    miss("add-unit-height", "an image",
        of_rank("y = ConvTranspose(x, w)", CHANNELS, 4), weights={"w": (2, 3, 2, 2)},
        illegal=is_of_rank(4)),
]
# fmt: on
