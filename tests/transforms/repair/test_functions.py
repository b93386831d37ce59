from cases import hit, miss
from helpers import simplified

FUNCTION = """(float[N] x) => (float[N] y) {
        a = local.Scale<gain = 2.0>(x)   b = local.Scale<gain = -3.0>(x)   y = Sub(a, b) }
    <domain: "local", opset_import: ["": 17]>
    Scale <gain> (v) => (r) { k = Constant<value_float: float = @gain>()   r = Mul(v, k) }"""


# fmt: off
CASES = [
    hit("inline-functions", "functions are inlined with their attributes",
        FUNCTION, left="Mul Mul Sub"),
    miss("inline-functions", "a kept call keeps its function", FUNCTION, keep="Scale"),
]
# fmt: on


def test_an_inlined_function_is_dropped():
    assert not simplified(FUNCTION).functions


def test_a_kept_call_keeps_its_function():
    assert len(simplified(FUNCTION, keep="a").functions) == 1
