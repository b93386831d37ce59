"""From end to end: a wrong rewrite is found, named and left out."""

import re
from pathlib import Path

import onnx
import pytest
from helpers import FIXTURES, ops, parse
from verify.helpers import verification, with_wrong_rule

import onnxfold
from onnxfold._cli import run

CHAIN = """(float[N,4] x) => (float[N,4] y) {
    a = Identity(x)   ["culprit"] b = Relu(a)   c = Identity(b)   y = Tanh(c) }"""


def test_dynamic_dimensions_are_run_at_several_sizes():
    found = verification(CHAIN)
    assert (found.verdict, found.runs) == ("verified", 3)
    assert found.outputs == (onnxfold.OutputGap("y", 0, True),)


def test_a_wrong_rewrite_is_named_and_left_out():
    result = with_wrong_rule(parse(CHAIN), "Relu")
    assert ops(result.model) == ["Relu", "Tanh"]
    assert result.report.undone == ("'faulty' at Relu 'culprit'",)
    assert "'faulty' at Relu 'culprit' changed the outputs" in result.report.warnings[0]
    assert result.report.verification.verdict == "verified"


def test_a_rule_that_is_wrong_everywhere_is_left_out_everywhere():
    body = " ".join(f"v{n + 1} = Sin(v{n})" for n in range(20))
    result = with_wrong_rule(parse(f"(float[4] v0) => (float[4] v20) {{ {body} }}"), "Sin")
    assert (ops(result.model), len(result.report.undone)) == (["Sin"] * 20, 2)


def test_a_rewrite_that_breaks_loading_is_left_out():
    result = with_wrong_rule(parse(CHAIN), "Relu", lambda b, node: b.Mod(*node.inputs * 2))
    assert ops(result.model) == ["Relu", "Tanh"]


def test_a_difference_that_no_rewrite_made_is_an_error(monkeypatch):
    def corrupt(gate):
        model = gate.model
        model.graph.set_outputs(model.graph.inputs, model.graph.declared_outputs)

    monkeypatch.setattr("onnxfold._transforms.rounds.remove_dead_code", corrupt)
    with pytest.raises(onnxfold.VerificationError, match="no rewrite could be singled out"):
        onnxfold.simplify(parse(CHAIN))


def test_no_verify_says_so():
    assert verification(CHAIN, verify=False) == onnxfold.Verification(
        "not verified", "Verification was turned off."
    )


def test_compare_finds_where_two_models_part():
    text = "(float[N,4] x) => (float[N,4] y) { a = Neg(x) b = %s(a) y = Tanh(b) }"
    found = onnxfold.compare(parse(text % "Relu"), parse(text % "Abs"))
    assert (found.differs, found.first_difference) == (True, "b")
    assert found.ops == {"Relu": (1, 0), "Abs": (0, 1)}
    assert found.verification.outputs[0].error > 0.1


def test_compare_runs_a_dynamic_model_at_the_other_s_pins():
    pinned = onnxfold.simplify(parse(CHAIN), dims={"N": 9}).model
    found = onnxfold.compare(parse(CHAIN), pinned)
    assert found.verification.verdict == "verified"
    assert (
        "The input 'x' is float32[N, 4] in the first and float32[9, 4] in the second."
        in found.interface
    )


def test_compare_reports_another_interface():
    found = onnxfold.compare(
        parse(CHAIN), parse(CHAIN.replace("y", "z").replace("Identitz", "Identity"))
    )
    assert found.differs
    assert "Only the first has the output 'y'." in found.interface


@pytest.mark.parametrize("name", ["gru_constantfill", "tf_tensorlist"])
def test_compare_takes_models_that_onnxruntime_refuses(name):
    path = FIXTURES / f"{name}.onnx"
    result = onnxfold.simplify(path, verify=False).model
    assert onnxfold.compare(path, result).verification.verdict == "verified"
    assert onnxfold.compare(result, onnx.load(path)).verification.verdict == "verified"


# The facts do not follow the target through the Compress.
HIDDEN_RESHAPE = """<int64[2] s = {%s}, bool[2] both = {1, 1}> {
    t = Compress(s, both)  y = Reshape(x, t) }"""


def test_the_sizes_that_ran_and_those_refused_are_told(capsys, tmp_path):
    text = "(float[N] x) => (float[M,4] y) " + HIDDEN_RESHAPE % "-1, 4"
    result = onnxfold.simplify(parse(text))
    found = result.report.verification
    assert ("N=12" in found.sizes, "N=5" in found.refused) == (True, True)
    result.report.save(page := tmp_path / "report.html")
    assert "N=5" in page.read_text("utf-8")
    onnx.save(parse(text), path := tmp_path / "m.onnx")
    assert run(["compare", str(path), str(path)]) == 0
    assert "Refused: (N=5)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("package", "later"), [("running", "inputs|judging"), ("inputs", "judging")]
)
def test_each_package_imports_only_those_before_it(package, later):
    modules = list((Path(onnxfold.__file__).parent / "_verify" / package).glob("*.py"))
    assert modules
    assert not [
        each for each in modules if re.search(rf"from \.\.({later})", each.read_text("utf-8"))
    ]
