from cases import hit, miss
from helpers import END, graph, ints
from transforms.simplify.models import left_of

NO_CHAINS = {"skip": ["shape-chains"]}

SIBLING_SLICES = """(float[N,5] x) => (float[N,A] y, float[N,B] z) {
    y = Slice(x, m, e, k) z = Slice(x, s, n, k) }"""


# fmt: off
CASES = [
    hit("sibling-slices", "two Slices part an axis",
        SIBLING_SLICES, weights=ints(m=[2], n=[2], s=[0], e=[END], k=[1]), left="Split"),
    miss("sibling-slices", "the end is left over",
        graph("float[5] x", "y = Slice(x, [0], [2]) z = Slice(x, [2], [4])")),
    miss("sibling-slices", "the Slices overlap",
        graph("float[5] x", "y = Slice(x, [0], [2]) z = Slice(x, [1], [4])")),
    miss("sibling-slices", "one Slice is empty",
        graph("float[4] x", "y = Slice(x, [0], [4]) z = Slice(x, [4], [4])"),
        skip=["fold-shapes", "drop-full-slice"]),
    miss("sibling-slices", "it is a shape chain",
        graph("float[N,M] x", "s = Shape(x) y = Slice(s, [0], [1]) z = Slice(s, [1], [2])"),
        **NO_CHAINS),
    miss("sibling-slices", "the Slices overlap in one column",
        SIBLING_SLICES, weights=ints(m=[2], n=[3], s=[0], e=[END], k=[1])),
]
# fmt: on


def test_a_split_is_no_sibling_of_a_slice():
    assert left_of("float[4] x", "y, unread = Split(x) z = Slice(x, [2], [4])") == "Split Slice"
