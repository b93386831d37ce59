import pytest
from helpers import checked, parse
from transforms.repair.models import assert_left_alone, assert_repaired_to

CAST = """(int64[N] n, %s[N] x) => (%s[N] y) <float16[N] c> {
    c = Cast<to = %d>(n)  r = Relu(c)  y = %s }"""


@pytest.mark.parametrize("last", ["Add(r, x)", "Sqrt(r)"])
def test_a_cast_that_a_float16_converter_left(last):
    broken, right = (parse(CAST % ("float16", "float16", to, last)) for to in (1, 10))
    assert_repaired_to(broken, right, "cast to float16")


@pytest.mark.parametrize(("result", "last"), [("float", "Add(r, x)"), ("int64", "Cast<to = 7>(r)")])
def test_a_cast_whose_declaration_may_be_what_is_stale_stays(result, last):
    assert_left_alone(parse(CAST % ("float", result, 1, last)))


def test_two_stale_casts_that_meet():
    text = """(int64[N] n) => (int64[N] y) <float16[N] a, float16[N] b> {{
        a = Cast<to = {0}>(n)  m = Neg(n)  b = Cast<to = {0}>(m)
        s = Max(a, b)  y = Cast<to = 7>(s) }}"""
    assert_repaired_to(parse(text.format(1)), parse(text.format(10)), "cast to float16")


@pytest.mark.parametrize("source", ["float", "int32"])
def test_a_cast_to_float16_is_not_stale(source):
    model = parse(f"""({source}[2] x, float16[2] w) => (float16[2] y) <float16[2] c>
        {{ c = Cast<to = 10>(x) y = Add(c, w) }}""")
    assert not checked(model).report.repairs
