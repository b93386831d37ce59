"""Constant nodes that only just may be run, and those that only just may not."""


# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import checked, model_of, ops

import onnxfold
from onnxfold._transforms.fold import evaluation

WORD, PIXELS = {"w": np.array(["ab"], object)}, {"w": (1, 1, 4, 4)}


def typed_loop(limit, step, kind="float", goes_on="Identity(go)"):
    return f"""y = Loop({limit}, yes, w) <body = b (int64 i, bool go, {kind}[1] s)
        => (bool on, {kind}[1] next) {{ {step}   on = {goes_on} }}>"""


def case(body, weights, left, opset=20):
    return pytest.param(model_of("", body, opset, yes=True, **weights), left, id=body[:40])


# fmt: off
BORDERLINE = [
    case(typed_loop("70", "next = StringConcat(s, none)", "string"), WORD | {"none": np.array([""], object)}, "Loop"),
    case(typed_loop('""', "next = Sin(s)", goes_on="Equal(i, 0)"), {"w": (1,)}, "Loop"),
    case(typed_loop("9", "next = Sin(s)", goes_on="Less(i, 3)"), {"w": (1,)}, None),
    case("u = Unique(w) n = NonZero(u) y = Size(n)", {"w": (3,)}, None),
    case("y, z = StringSplit(w)", WORD, "StringSplit"),
    case('y = Resize<antialias = 1, mode = "linear">(w, , , [1,1,2,2])', PIXELS, None),
    case("b = Neg(box) y = RoiAlign(w, b, [0])", PIXELS | {"box": np.float32([[0, 0, -2, -2]])}, None),
    case("y = Div(w, -1)", {"w": np.arange(2000)}, None),
    case("m = ReduceMax<keepdims = 0>(k) n = Cast<to = 7>(m) " + typed_loop("n", "next = Sin(s)"), {"w": (1,), "k": np.float32([3] * 99)}, None),
    case("n = NonZero(w) t = Transpose(n) y = Neg(t)", {"w": (3,)}, None),
    case("a = StringConcat(w, w) y = StringConcat(a, w)", WORD, None),
]
# fmt: on


@pytest.mark.parametrize(("model", "left"), BORDERLINE)
def test_what_is_left(model, left):
    assert ops(checked(model, [{}]).model)[:1] == ([left] if left else [])


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("y = RoiAlign(w, box, [0])", PIXELS | {"box": np.float32([[0, 0, np.nan, 1]])}),
        ("y = Div(w, -1)", {"w": np.int64([-(2**63)])}),
        ("h = Cast<to = 16>(w) y = Cast<to = 8>(h)", {"w": np.float32([0.1])}),
    ],
)
def test_what_a_kernel_could_get_wrong_is_not_run(body, weights):
    result = onnxfold.simplify(model_of("", body, **weights), verify=False).model
    assert ops(result) == [body.split("y = ")[1].split("(")[0].split("<")[0]]


@pytest.mark.parametrize("result", [np.ones(3), [np.ones(3, np.float32)]], ids=["float64", "list"])
def test_a_result_of_another_type_than_was_inferred_is_not_stored(result, monkeypatch):
    monkeypatch.setattr(evaluation.Session, "run", lambda *_: [result])
    assert ops(onnxfold.simplify(model_of("", "y = Sin(w)", w=(3,)), verify=False).model) == ["Sin"]


def test_a_large_table_of_strings_is_read_as_it_is():
    words = np.array([f"grün {n}" for n in range(2000)], object)
    assert ops(checked(model_of("", "y = Gather(w, [7,9])", w=words), [{}]).model) == []
