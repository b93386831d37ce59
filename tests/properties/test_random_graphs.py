from math import inf, nan
from random import Random

import onnx
from helpers import assert_equivalent, ops, session
from hypothesis import assume, given
from hypothesis import strategies as st

import onnxfold

from . import graph_steps  # noqa: F401  (registers the steps)
from .graph_builder import random_model, sample

SEEDS = st.integers(0, 2**32)
SIZES = (0, 0, 1, 1, 2, 3, 4, 6)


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


@given(SEEDS, st.sampled_from(["", "", "N", "NMK"]))
def test_a_random_graph_keeps_its_outputs_and_settles_in_one_go(seed, pinned):
    random = Random(seed)
    model, inputs, example = random_model(random)
    assume(loads(model))
    used = {dim for dims in inputs.values() for dim in dims}
    pins = {name: example[name] for name in pinned if name in used}
    options = {"dims": pins, "allow_empty": False, "verify": False}
    result = onnxfold.simplify(model, **options).model
    onnx.checker.check_model(result)
    choices = (1, 1, 2, 3, 4, 6)
    others = [
        example | {n: random.choice(choices) for n in random.sample("NMK", 2)} for _ in range(8)
    ]
    feeds = [feed(inputs, sizes | pins, random) for sizes in (example, example, *others)]
    assert_equivalent(model, result, feeds, must_run=False)
    assert_settled(result, allow_empty=False)


@given(SEEDS)
def test_with_no_flags_the_result_agrees_wherever_the_original_runs(seed):
    random = Random(seed)
    model, inputs, example = random_model(random)
    assume(loads(model))
    result = onnxfold.simplify(model, verify=False).model
    onnx.checker.check_model(result)
    feeds = [unusual_sizes(inputs, example, random) for _ in range(16)]
    feeds += [unusual_values(feed(inputs, example, random), random) for _ in range(6)]
    assert_equivalent(model, result, [feed(inputs, example, random), *feeds], must_run=False)
    assert_settled(result)


def unusual_sizes(inputs, example, random):
    """Some names get another size, 0 and 1 among them, and then some single axes do."""
    sizes = example | {name: random.choice(SIZES) for name in random.sample("NMK", 2)}
    sizes = random.choice((example, sizes, sizes))
    share = random.choice((0, 0.3, 0.6))

    def size_of(dim):
        differs = dim in sizes and random.random() < share
        return random.choice(SIZES) if differs else sizes.get(dim, dim)

    return {name: sample(random, list(map(size_of, dims))) for name, dims in inputs.items()}


def unusual_values(given, random):
    """One input is all ties, or is huge throughout, or has an element that is not finite."""
    array = given[random.choice(list(given))]
    match random.randrange(4):
        case 0:
            array[...] = random.randint(-1, 1)
        case 1:
            array *= 2.0 ** random.choice((12, 60))
        case _:
            array.flat[random.randrange(array.size)] = random.choice((nan, nan, inf, -inf))
    return given


def assert_settled(result, **options):
    again = onnxfold.simplify(result, verify=False, **options).model
    assert ops(again) == ops(result)
    assert again.SerializeToString() == result.SerializeToString()
