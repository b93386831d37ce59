"""Random faults in a stand-in runtime: fitting ends, finds them, and never claims falsely."""

import random

import numpy as np
import onnx
import pytest
from fit.stand_in import StandIn, fitted, follows
from helpers import model_of, random_feed
from hypothesis import settings

import onnxfold
from onnxfold._base.limits import MAX_FIT_RUNS

LAYERS = [
    *("Sin({})", "Tanh({})", "Softsign({})", "HardSwish({})", "Elu({})", "LeakyRelu({})"),
    *("HardSigmoid<alpha = 0.125>({})", "LayerNormalization({}, b)", "LogSoftmax({})"),
    *("Gemm({}, w, b)", "Gemm({}, w)", "Mul({}, x)", "Sub({}, x)", "Softplus({})"),
]


def planted(rng, ops):
    """Make a test that holds for a whole op, for one form of it, or for it behind another."""
    place = rng.randrange(1, len(ops))
    op, inputs = ops[place], rng.choice([2, 3])
    return rng.choice(
        [
            lambda node, _: node.op_type == op,
            lambda node, _: node.op_type == op and (node.attribute or len(node.input) == inputs),
            follows(op, ops[place - 1]),
        ]
    )


@pytest.mark.parametrize("seed", range(settings().max_examples // 6))
def test_fitting_ends_and_claims_only_what_is_true(seed, tmp_path):
    rng = random.Random(seed)
    layers, names = rng.sample(LAYERS, 5), "xpqrsy"
    body = " ".join(f"{names[i + 1]} = {layer.format(names[i])}" for i, layer in enumerate(layers))
    model = model_of("float[3,4] x", body, w=(4, 4), b=(4,))
    ops = [node.op_type for node in model.graph.node]
    runtime = StandIn(planted(rng, ops), planted(rng, ops), opset=rng.choice([13, 15, 99, 99]))

    result = fitted(model, runtime, save_target=tmp_path / "learnt.toml")
    report, graph = result.report, result.model.graph
    assert report.trial.runs <= MAX_FIT_RUNS // 2
    assert report.verification.verdict == onnxfold.simplify(model).report.verification.verdict
    works = runtime.is_right(result.model, random_feed(model, []))
    assert (report.trial.verdict == "agrees") == works != report.blocked

    faulty = [n for n in graph.node if runtime.refuses(n, graph) or runtime.miscomputes(n, graph)]
    blamed = {each.node for each in report.blockers if each.sure}
    assert blamed <= {node.name or node.output[0] for node in faulty}
    assert blamed or works
    for path in result.save_reproducers(tmp_path):
        assert not runtime.is_right(onnx.load(path), dict(np.load(path.with_suffix(".inputs.npz"))))
    assert (
        onnxfold.simplify(model, target=tmp_path / "learnt.toml", verify=False).model
        == result.model
    )
