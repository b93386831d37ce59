"""What the file says of its values, and is still true, stays."""

import numpy as np
import onnx
import pytest
from helpers import checked, dims, parse

import onnxfold

CHOICE = """(float[N] x, float[M] w, bool c) => (float[L] a, float[L] b, float[%s] d) {
    a, b, d = If(c) <
        then_branch = t() => (p, q, r) { p = Neg(x)  q = Abs(x)  r = Exp(x) },
        else_branch = e() => (u, v, z) { u = Neg(w)  v = Abs(w)  z = Concat<axis = 0>(w, w) }> }"""


def output_dims(model):
    return [dims(output) for output in model.graph.output]


def test_outputs_keep_their_names_for_sizes():
    assert output_dims(checked(parse(CHOICE % "K")).model) == [["L"], ["L"], ["K"]]


def test_a_name_that_would_claim_too_much_is_numbered():
    feed = {"x": np.float32([1]), "w": np.float32([1, 2]), "c": np.array(False)}
    result = checked(parse(CHOICE % "N"), [feed]).model
    assert output_dims(result) == [["L"], ["L"], ["N_1"]]
    assert onnxfold.simplify(result).model == result


def test_names_stay_behind_an_unknown_op():
    model = parse("(float[N] x) => (float[boxes,4] y) { y = vendor.Detect(x) }")
    assert dims(onnxfold.simplify(model).model.graph.output[0])[0] == "boxes"


def test_denotations_and_notes_stay():
    text = """(float[N,3] x) => (float[N,3] y) <float[N,3] inner, float[3] w> {
        inner = Mul(x, w)  odd = vendor.Odd(inner)  y = Add(inner, odd) }"""
    model = parse(text, w=(3,))
    graph = model.graph
    for info in (*graph.input, *graph.value_info, *graph.output):
        info.type.denotation, info.type.tensor_type.shape.dim[0].denotation = "TEXT", "DATA_BATCH"
    graph.value_info.append(onnx.ValueInfoProto(name="odd"))
    for info in (*graph.input, *graph.value_info, *graph.output):
        info.doc_string = f"about {info.name}"
        info.metadata_props.add(key="origin", value=info.name)

    def annotations(graph):
        return {
            info.name: (
                info.doc_string,
                list(info.metadata_props),
                info.type.denotation,
                [dim.denotation for dim in info.type.tensor_type.shape.dim],
            )
            for info in (*graph.input, *graph.value_info, *graph.output)
        }

    assert annotations(onnxfold.simplify(model).model.graph) == annotations(graph)


@pytest.mark.parametrize(("target", "size"), [(None, 0), ("openvino", "P + S")])
def test_inner_sizes_are_spelt_out_only_for_a_target(target, size):
    model = parse("""(float[P,2] past, float[S,2] new) => (float[T] y) {
        all = Concat<axis = 0>(past, new)   y = Reshape(all, [-1]) }""")
    graph = onnxfold.simplify(model, target=target, try_target=False, verify=False).model.graph
    assert [dims(value) for value in (*graph.value_info, *graph.output)] == [[size, 2], ["T"]]
