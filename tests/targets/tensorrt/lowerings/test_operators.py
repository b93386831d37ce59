from cases import hit, miss
from helpers import graph
from transforms.lower.models import AS_GIVEN, at_input, image


def declared(inputs, body, outputs="float[?,?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body} }}"


def is_uneven(node):
    return node.op == "DeformConv" and node.attribute("pads")[:2] != node.attribute("pads")[2:]


def is_narrow(node):
    return node.op == "ScatterElements" and node.inputs[1].fact.dtype == 6


SCATTERED = declared(
    "float[4] x, int32[2] i, float[2] u",
    'y = ScatterElements<reduction = "add">(x, i, u)',
    "float[4] y",
)


def hides_them(node):
    return node.op == "ConvTranspose" and node.inputs[0].fact.dims[1] != 2


TOKENS = "float[1,2,4] x"

# fmt: off
CASES = [
    hit("pad-before-deform-conv", "uneven pads",
        declared("float[1,1,4,4] x, float[1,8,4,6] o",
            "y = DeformConv<pads = [0, 2, 1, 1]>(x, w, o)"), 19, {"w": (1, 1, 2, 2)},
        illegal=is_uneven, left="Pad DeformConv"),
    miss("pad-before-deform-conv", "even pads",
        declared("float[1,1,4,4] x, float[1,8,5,5] o",
            "y = DeformConv<pads = [1, 1, 1, 1]>(x, w, o)"), 19, {"w": (1, 1, 2, 2)}),

    hit("widen-scatter-indices", "int32 indices",
        SCATTERED, 18, illegal=is_narrow, left="Cast ScatterElements"),
    miss("widen-scatter-indices", "int64 indices", SCATTERED.replace("int32", "int64"), 18),

    hit("show-demanded-size", "the channels of a deconvolution are shown",
        image("y = ConvTranspose(x, w)", "float[1,C,4,4]"), weights={"w": (2, 3, 1, 1)},
        illegal=hides_them),
    miss("show-demanded-size", "the channels are known",
        graph(TOKENS, "y = ConvTranspose(x, w)"), weights={"w": (2, 1, 2)}, **AS_GIVEN),
    miss("show-demanded-size", "the weights have dynamic channels",
        graph("float[1,M,3] x, float[N,1,2] w", "y = ConvTranspose(x, w)"), sizes=[(2,)],
        **at_input("ConvTranspose")),
]
# fmt: on
