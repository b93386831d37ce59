from random import Random

import onnx
from helpers import assert_equivalent, ops, session
from hypothesis import assume, given
from hypothesis import strategies as st

import onnxfold

from . import graph_steps  # noqa: F401  (registers the steps)
from .graph_builder import random_model, sample

SEEDS = st.integers(0, 2**32)


def feed(inputs, sizes, random):
    return {
        name: sample(random, [sizes.get(dim, dim) for dim in dims]) for name, dims in inputs.items()
    }


def loads(model):
    """Now and then onnx miscounts a pool's windows under ceil_mode, and refuses what follows."""
    try:
        return bool(session(model))
    except Exception as error:
        if "ShapeInferenceError" not in str(error):
            raise
        return False


def check(seed, pinned, allow_empty):
    random = Random(seed)
    model, inputs, example = random_model(random)
    assume(loads(model))
    used = {dim for dims in inputs.values() for dim in dims}
    pins = {name: example[name] for name in pinned if name in used}
    options = {"dims": pins, "allow_empty": allow_empty, "verify": False}
    result = onnxfold.simplify(model, **options).model
    onnx.checker.check_model(result)
    choices = (0, 1, 2, 3, 4, 6) if allow_empty else (1, 1, 2, 3, 4, 6)
    others = [
        example | {n: random.choice(choices) for n in random.sample("NMK", 2)} for _ in range(8)
    ]
    feeds = [feed(inputs, sizes | pins, random) for sizes in (example, example, *others)]
    assert_equivalent(model, result, feeds, must_run=False)
    again = onnxfold.simplify(result, allow_empty=allow_empty, verify=False).model
    assert ops(again) == ops(result)
    assert again.SerializeToString() == result.SerializeToString()


@given(SEEDS, st.sampled_from(["", "", "N", "NMK"]))
def test_a_random_graph_keeps_its_outputs_and_settles_in_one_go(seed, pinned):
    check(seed, pinned, allow_empty=False)


@given(SEEDS)
def test_a_random_graph_keeps_its_outputs_on_empty_inputs(seed):
    check(seed, "", allow_empty=True)
