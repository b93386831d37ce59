"""Random chains of views and layers with a baked batch. What is not refused must be right."""

import math
from random import Random

import numpy as np
from helpers import assert_close, parse, session
from hypothesis import given
from hypothesis import strategies as st

import onnxfold


def factored(count, random):
    shape = []
    while count > 1:
        shape.append(random.choice([n for n in range(1, count + 1) if count % n == 0]))
        count //= shape[-1]
    return [*shape[:3], math.prod(shape[3:])] if len(shape) > 3 else shape or [1]


def step(shape, random):
    """An op with X and W for its operands, the array W, and the shape of the result."""
    axis, order = random.randrange(len(shape)), random.sample(range(len(shape)), len(shape))
    target = factored(math.prod(shape), random)
    spread = [random.choice([1, size]) for size in shape]
    table = np.broadcast_to(np.random.default_rng(axis).normal(size=spread), shape).astype("f")
    longer = [size * (1 + (at == axis)) for at, size in enumerate(shape)]
    flat = [math.prod(shape[:axis]), math.prod(shape[axis:])]
    choices = [
        *[("Reshape(X, W)", np.array(target), target)] * 3,
        (f"Transpose<perm = {order}>(X)", table, [shape[at] for at in order]),
        (f"Flatten<axis = {axis}>(X)", table, flat),
        ("Unsqueeze(X, W)", np.array([axis]), [*shape[:axis], 1, *shape[axis:]]),
        (f"Softmax<axis = {axis}>(X)", table, shape),
        ("Add(X, W)", table, shape),
        (f"Concat<axis = {axis}>(W, X)", table, longer),
        ("ReduceSum(X, W)", np.array([axis]), [*shape[:axis], 1, *shape[axis + 1 :]]),
        (f"Gather<axis = {axis}>(X, W)", np.arange(shape[axis])[::-1], shape),
        ("MatMul(X, W)", np.float32(np.tri(shape[-1], 2)), [*shape[:-1], 2]),
    ]
    return random.choice(choices)


def keeps_rows_apart(original, x):
    """Whether a model of two rows gives the same for one, wherever it is and whatever is beside."""
    (first,), (second,) = (original.run(None, {"v0": x[rows]}) for rows in ([0, 1], [2, 0]))
    is_constant = np.allclose(first[0], second[0], atol=1e-5)  # which shows nothing
    return np.allclose(first[0], second[1], atol=1e-5) and not is_constant


def is_freed(seed, was):
    random, shape, lines, weights = Random(seed), [was, 2, 6], [], {}
    for n in range(random.randint(2, 6)):
        op, weights[f"w{n}"], shape = step(shape, random)
        lines.append(f"v{n + 1} = " + op.replace("X", f"v{n}").replace("W", f"w{n}"))
    if math.prod(shape) % was:
        return False
    body = f"{' '.join(lines)} y = Reshape(v{len(lines)}, rows)"
    model = parse(
        f"(float[{was},2,6] v0) => (float[{was},?] y) {{ {body} }}", rows=[was, -1], **weights
    )
    try:
        result = onnxfold.simplify(model, {"v0": ["batch", 2, 6]}, verify=False)
    except onnxfold.ShapeError:
        return False
    x, original = np.random.default_rng(seed).normal(size=(6, 2, 6)).astype("f"), session(model)
    parts = [original.run(None, {"v0": rows})[0] for rows in np.split(x, 6 // was)]
    if "follow-batch" not in result.report.rewrites and not keeps_rows_apart(original, x):
        return False  # its first axis is a length
    (whole,) = session(result.model).run(None, {"v0": x})
    assert_close(np.concatenate(parts, int(len(whole) != 6)), whole)
    return True


@given(st.integers(0, 2**32), st.sampled_from([1, 1, 2]))
def test_a_freed_batch_agrees_row_by_row(seed, was):
    is_freed(seed, was)


def test_many_are_freed():
    assert sum(is_freed(seed, 1) for seed in range(12)) > 5
