import numpy as np
import pytest
from helpers import (
    assert_equivalent,
    checked,
    model_of,
    ops,
    parse,
    unverified,
)
from transforms.repair.models import assert_left_alone, assert_repaired_to, repaired

NORM = "(float[N,2,3] x) => (float[N,2,3] y) { y = BatchNormalization%s(x, p, p, p, p) }"


@pytest.mark.parametrize(("opset", "spatial"), [(7, 0), (8, 0), (11, 0), (11, 1)])
def test_parameters_for_each_channel_are_spatial(opset, spatial):
    broken = parse(NORM % f"<spatial = {spatial}>", opset, p=(2,))
    assert_repaired_to(broken, parse(NORM % "", opset, p=(2,)), "as spatial")


def test_other_batch_normalizations_stay_as_they_are():
    assert_left_alone(parse(NORM % "<spatial = 0>", 8, p=(2, 3)))
    assert_left_alone(parse(NORM % "<spatial = 1>", 8, p=(2,)))
    assert_left_alone(parse(NORM % "<spatial = 0, flavour = 1>", 11, p=(2,)))


PRELU = "(float[%s] x) => (float[%s] y) { y = PRelu(x, slope) }"


def test_a_slope_that_fits_only_the_channels():
    text = PRELU % (("N,3,4,5",) * 2)
    assert_repaired_to(parse(text, 9, slope=(3,)), parse(text, 9, slope=(3, 1, 1)), "each channel")


@pytest.mark.parametrize("shape", ["N,3,4,3", "N,3,4,W", "N,2,4,5", "N,3", "3"])
def test_a_slope_with_another_reading_or_none_stays(shape):
    assert_left_alone(parse(PRELU % (shape, shape), 9, slope=(3,)))


def test_a_batch_normalization_of_another_domain_stays():
    text = NORM.replace("Batch", "vendor.Batch") % "<spatial = 0>"
    assert_left_alone(parse(text, 8, p=(2,)))


@pytest.mark.parametrize(("shape", "slope"), [("N,3,4,5", (3, 1, 1)), ("N,1,4,5", (1,))])
def test_a_slope_that_broadcasts_stays(shape, slope):
    assert_left_alone(parse(PRELU % (shape, shape), 9, slope=slope))


def test_a_batch_norm_with_a_strange_attribute_is_not_read_as_spatial():
    body = "y = BatchNormalization<spatial = 0, groups = 2>(x, c, c, c, c)"
    result = unverified(model_of("float[1,2,3] x", body, c=(2,)))
    assert not any("spatial" in repair for repair in result.report.repairs)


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


LIST = """(float[2] x, int64 n) => (float[?,2] y) <bool t = {1}> {
    state, rows = Loop(n, t, x) <body = g(int64 i, bool c, float[2] a)
        => (bool d, float[2] b, float[2] r) { d = Identity(c)  b = Neg(a)  r = Exp(a) }>
    first = Identity(%s)  second = Identity(first)  y = %s }"""


def test_a_list_that_a_loop_has_stacked():
    model = repaired(parse(LIST % ("rows", "TensorListStack(second, n)"))).model
    feed = {"x": np.float32([1, 2]), "n": np.array(3)}
    assert_equivalent(parse(LIST % ("rows", "Identity(second)")), model, [feed])


@pytest.mark.parametrize("source", ["state", "x"])
def test_any_other_list_stays(source):
    assert_left_alone(parse(LIST % (source, "TensorListStack(second, n)")))


@pytest.mark.parametrize("node", ["y = TensorListStack()", "y, z = TensorListStack(second)"])
def test_a_plugin_of_another_form_is_no_list_stack(node):
    assert_left_alone(parse((LIST % ("rows", "")).replace("y =  }", node + "}")))


def test_what_reads_a_loop_s_stack_is_not_taken_for_a_list_op():
    model = parse("""(float[2] x, int64 n) => (int32[?,2] y) {
        last, stack = Loop(n, "", x) <body = b (int64 i, bool go, float[2] s)
            => (bool on, float[2] t, float[2] item) { on = Identity(go) t = Neg(s) item = Abs(s) }>
        y = Cast<to = 6>(stack) }""")
    result = checked(model, [{"x": np.float32([1.5, 2]), "n": np.array(2)}])
    assert (ops(result.model)[-1], result.report.repairs) == ("Cast", ())


def test_a_cast_that_is_not_declared_float16_stays():
    assert_left_alone(
        parse(CAST.replace("<float16[N] c>", "") % ("float16", "float16", 1, "Add(r, x)"))
    )


def test_the_other_states_of_a_loop_say_nothing_of_a_cast():
    loop = """Add(r, x) u, v = Loop(1, , r, w) <body = b (int64 i, bool go, a, e)
        => (bool on, p, q) { on = Identity(go) p = Neg(a) q = Neg(e) }>"""
    (repair,) = unverified(parse(CAST % ("float16", "float16", 1, loop), w=(2,))).report.repairs
    assert "cast to float16" in repair


def test_a_batch_normalization_without_an_opset_stays():
    model = parse(NORM % "<spatial = 0>", p=(2,))
    del model.opset_import[0]
    assert_left_alone(model)


@pytest.mark.parametrize("body", ["y = PRelu(x)", "s = Abs(x) y = PRelu(x, s)"])
def test_a_slope_that_is_missing_or_computed_stays(body):
    assert_left_alone(model_of("float[2] x", body))
