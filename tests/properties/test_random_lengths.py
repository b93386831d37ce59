"""Random models that are exported at two sizes. One that is not refused must become the other."""

from random import Random

import numpy as np
from helpers import assert_close, parse, run
from hypothesis import given
from hypothesis import strategies as st

import onnxfold


def size_of(factors, sizes):
    return int(np.prod([sizes.get(factor, factor) for factor in factors]))


def step(shape, random):
    """An op with X and W for its operands, W by the sizes, and the result's shape.

    A shape lists the factors of each axis, which are numbers, "h" and "w".
    """
    axis, order = random.randrange(len(shape)), random.sample(range(len(shape)), len(shape))
    factors = [factor for each in shape for factor in each]
    cuts = sorted(random.choices(range(1, len(factors) + 1), k=random.randrange(4)))
    parted = [factors[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    left_open = random.choice([None, random.randrange(len(parted))])
    longer = [[2, *each] if at == axis else each for at, each in enumerate(shape)]

    def target(sizes):
        return [-1 if at == left_open else size_of(each, sizes) for at, each in enumerate(parted)]

    def whole(sizes):
        return [size_of(each, sizes) for each in shape]

    choices = [
        *[("Reshape(X, W)", target, parted)] * 4,
        (f"Transpose<perm = {order}>(X)", whole, [shape[at] for at in order]),
        (f"Softmax<axis = {axis}>(X)", whole, shape),
        (f"Concat<axis = {axis}>(X, X)", whole, longer),
        ("Expand(X, W)", whole, shape),
        ("Mul(X, X)", whole, shape),
        (f"Gather<axis = {axis}>(X, W)", lambda sizes: [*range(whole(sizes)[axis])][::-1], shape),
    ]
    return random.choice(choices)


def exported(seed, sizes):
    random, shape, lines, weights = Random(seed), [[], [2], ["h"], ["w"]], [], {}
    for n in range(random.randint(2, 6)):
        op, operand, shape = step(shape, random)
        weights[f"w{n}"] = np.array(operand(sizes), np.int64)
        lines.append(f"v{n + 1} = " + op.replace("X", f"v{n}").replace("W", f"w{n}"))
    body = f"{' '.join(lines)} y = Neg(v{len(lines)})"
    return parse(
        f"(float[1,2,{sizes['h']},{sizes['w']}] v0) => (float[] y) {{ {body} }}", **weights
    )


def is_followed(seed, old, frees):
    shape = [1, 2, "height", "width"] if frees else [1, 2, 4, 9]
    try:
        result = onnxfold.simplify(exported(seed, old), {"v0": shape}, verify=False)
    except onnxfold.ShapeError:
        return False
    for sizes in ({"h": 4, "w": 9}, old)[: 1 + frees]:
        x = np.random.default_rng(seed).normal(size=(1, 2, *sizes.values())).astype("f")
        assert_close(run(exported(seed, sizes), v0=x), run(result.model, v0=x))
    return True


# No old size shares a factor with the 2s, or one file would be the export of two programs.
@given(st.integers(0, 2**32), st.sampled_from([(3, 5), (7, 5)]), st.booleans())
def test_a_followed_model_is_the_export_at_the_new_size(seed, old, frees):
    is_followed(seed, dict(zip("hw", old, strict=True)), frees)


def test_many_are_followed():
    assert sum(is_followed(seed, {"h": 3, "w": 5}, True) for seed in range(12)) > 5
