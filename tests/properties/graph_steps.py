"""The steps that random graphs grow by. Each takes a float value and gives another."""

import numpy as np
from onnx import TensorProto, numpy_helper

from .graph_builder import BOUNDS, INT_MAX, Builder, MisfitError, step


@step
def unary(b, x):
    return b.add(b.random.choice(("Neg", "Abs", "Relu", "Identity", "Floor", "Dropout")), x)


@step
def with_constant(b, x):
    op = b.random.choice(("Add", "Sub", "Mul", "Div", "Min", "Max"))
    shape = [b.random.choice((1, size)) for size in b.shape(x)[b.random.randint(0, 4) :]]
    shape = b.random.choice((shape, shape, [], [], [1, *shape], [2, *shape]))
    numbers = (1, 2, 0.5, -1) if op == "Div" else (0, 1, 2, 0.5, -1)
    fill = (
        [b.random.choice(numbers)] * 2 if b.random.random() < 0.6 else b.random.sample(numbers, 2)
    )
    operands = [x, b.constant(np.resize(fill, shape), np.float32)]
    return b.add(op, *operands[:: 1 if op == "Div" else b.random.choice((1, -1))])


@step
def with_other(b, x):
    return b.add(
        b.random.choice(("Add", "Sub", "Mul", "Max")), x, b.other(b.random.choice((x, None)))
    )


@step
def where(b, x):
    condition = b.add("Less", x, b.other(x))
    condition = b.add("Not", condition) if b.random.random() < 0.5 else condition
    return b.add("Where", condition, x, b.other(b.random.choice((x, None))))


@step
def compared(b, x):
    ops = ("Equal", "Greater", "Less", *(("GreaterOrEqual", "LessOrEqual") * (b.opset >= 12)))
    holds = b.add(b.random.choice(ops), x, b.random.choice((x, b.other(x), b.floats())))
    return b.add("Cast", b.add("Not", holds) if b.random.random() < 0.5 else holds, to=1)


@step
def without_nan(b, x):
    return b.add("Where", b.add("IsNaN", x), b.floats(), x)


@step
def largest(b, x):
    """Ties must go to the same index."""
    if b.random.random() < 0.5:
        index = b.add("ArgMax", x, axis=b.axis(x), keepdims=b.random.randint(0, 1))
    else:
        _, index = b.add("TopK", x, b.constant([1]), outputs=2, axis=b.axis(x))
    return b.add("Cast", index, to=1)


@step
def clip(b, x):
    limits = [b.random.choice(("", b.floats(), b.floats())) for _ in range(2)]
    return b.add("Clip", x, *limits)


@step
def casts(b, x):
    for _ in range(b.random.randint(0, 2)):
        x = b.add("Cast", x, to=b.random.choice((1, 6, 7, 9, 11)))
    return b.add("Cast", x, to=1)


@step
def transpose(b, x):
    order = b.random.sample(range(len(b.shape(x))), len(b.shape(x)))
    return b.add("Transpose", x, **({"perm": order} if order and b.random.random() < 0.9 else {}))


@step
def transposed_work(b, x):
    order = b.random.sample(range(len(b.shape(x))), len(b.shape(x))) or [0]
    x = b.add("Transpose", x, perm=order)
    for work in b.random.choices((unary, with_constant, with_other, pad, reduce, concat), k=3):
        b.pool.append(x := work(b, x))
    return b.add("Transpose", x, perm=np.argsort(order).tolist())


@step
def unsqueeze(b, x):
    return b.add("Unsqueeze", x, axes=[b.axis(x, extra=1)])


@step
def squeeze(b, x):
    ones = [axis for axis, size in enumerate(b.shape(x)) if size == 1]
    return b.add("Squeeze", x, axes=[b.random.choice(ones)]) if ones else unsqueeze(b, x)


@step
def flatten(b, x):
    return b.add("Flatten", x, axis=b.axis(x))


@step
def reshape_by_constant(b, x):
    target = [b.random.choice((0, 0, 1, 2)) for _ in range(b.random.randint(0, 3))]
    target.insert(b.random.randint(0, len(target)), -1)
    return b.add("Reshape", x, b.constant(target))


@step
def reshape_by_chain(b, x):
    sizes = [b.size(x, axis) for axis in range(len(b.shape(x)))] or [b.constant([1])]
    for _ in range(b.random.randint(0, 2)):
        at = b.random.randrange(len(sizes))
        match b.random.randrange(4):
            case 0 if at + 1 < len(sizes):
                sizes[at : at + 2] = [b.add("Mul", *sizes[at : at + 2])]
            case 1:
                sizes[at : at + 1] = [b.add("Div", sizes[at], b.constant([2])), b.constant([2])]
            case 2:
                sizes.append(sizes.pop(at))
            case _:
                sizes.insert(at, b.constant([1]))
    if b.random.random() < 0.4:
        sizes[b.random.randrange(len(sizes))] = b.constant([-1])
    zeros = {"allowzero": 1} if b.opset >= 14 and b.random.random() < 0.3 else {}
    return b.add("Reshape", x, b.add("Concat", *sizes, axis=0), **zeros)


@step
def reshape_like(b, x):
    return b.add("Reshape", x, b.add("Shape", b.other()))


@step
def slice_(b, x):
    stride = b.random.choice((1, 1, 1, 2, -1, -2))
    bounds = [bound for bound in BOUNDS if stride > 0 or bound != INT_MAX]  # runtimes disagree
    start, end = (
        b.some_size() if b.random.random() < 0.25 else b.constant([b.random.choice(bounds)])
        for _ in range(2)
    )
    return b.add("Slice", x, start, end, b.constant([b.axis(x)]), b.constant([stride]))


@step
def halves(b, x):
    axis, cut = b.axis(x), b.random.choice((1, 2, -1))
    parts = [
        b.add("Slice", x, b.constant([start]), b.constant([end]), b.constant([axis]))
        for start, end in ((0, cut), (cut, INT_MAX))
    ]
    b.pool += parts
    return b.add("Concat", *b.random.sample(parts, 2), axis=axis)


@step
def split(b, x):
    axis = b.axis(x)
    parts = b.add("Split", x, outputs=2, axis=axis, split=[1, b.shape(x)[axis] - 1])
    b.pool += parts
    return b.random.choice(parts)


def alike(b, x, count):
    """Values of one shape at any size: onnxruntime's Concat gives garbage for an empty misfit."""
    return [b.add(op, x) if op else x for op in b.random.choices(("", "Neg", "Abs"), k=count)]


@step
def concat(b, x):
    parts = alike(b, x, b.random.randint(1, 3))
    if b.random.random() < 0.5:
        return b.add("Concat", *parts, axis=b.axis(x))
    axis = b.axis(x, extra=1)
    return b.add("Concat", *(b.add("Unsqueeze", part, axes=[axis]) for part in parts), axis=axis)


@step
def gather(b, x):
    indices = b.random.choice(
        (0, -1, 1, [0], [1], [-1], [0, 1], [1, 0], [0, 0], [[0]], [0, 1, 2, 3])
    )
    return b.add("Gather", x, b.constant(indices), axis=b.axis(x))


@step
def expand(b, x):
    if b.random.random() < 0.4:
        return b.add("Expand", x, b.add("Shape", b.other()))
    choices = (lambda: b.constant([1]), lambda: b.constant([2]), b.some_size)
    sizes = [
        b.random.choice(choices)() if size == 1 else b.size(x, axis)
        for axis, size in enumerate(b.shape(x))
    ]
    return b.add("Expand", x, b.add("Concat", b.random.choice(choices)(), *sizes, axis=0))


@step
def filled(b, x):
    fill = numpy_helper.from_array(np.array([b.random.choice((0, 1, 2))], np.float32))
    ones = b.add("ConstantOfShape", b.add("Shape", b.other(b.random.choice((x, None)))), value=fill)
    return b.add(b.random.choice(("Add", "Mul")), x, ones)


@step
def with_size(b, x):
    size = b.some_size()
    if b.random.random() < 0.5:
        limit = b.add("Squeeze", size, axes=[0])
        size = b.add("Range", b.constant(0), limit, b.constant(b.random.choice((1, 1, 2))))
    return b.add("Add", x, b.add("Cast", size, to=1))


@step
def reduce(b, x):
    op = b.random.choice(("ReduceSum", "ReduceMax"))
    return b.add(op, x, axes=[b.axis(x)], keepdims=b.random.randint(0, 1))


@step
def pad(b, x):
    rank = len(b.shape(x))
    widths = [b.random.choice((0, 0, 1, 1, -1)) * (axis % rank > 1) for axis in range(2 * rank)]
    return b.add("Pad", x, b.constant(widths), b.constant(b.random.choice((0, 0, 1)), np.float32))


@step
def linear(b, x):
    width = b.random.choice((1, 2, 4))
    y = b.add("MatMul", x, b.floats((b.shape(x) or (1,))[-1], width))
    return b.add("Add", y, b.floats(*b.random.choice(((width,), (width,), (1,), (1, width)))))


@step
def window(b, x):
    spatial = len(b.shape(x)) - 2
    if spatial < 1:
        return unsqueeze(b, x)
    op, size = b.random.choice(("Conv", "Conv", "ConvTranspose", "MaxPool")), b.random.randint(1, 2)
    size = min(size, *b.shape(x)[2:])
    geometry = {
        "kernel_shape": [size] * spatial,
        "strides": [b.random.randint(1, 2)] * spatial,
        "pads": [b.random.randrange(size) for _ in range(2 * spatial)],
    }
    if op == "MaxPool":
        return b.add(op, x, **geometry, ceil_mode=b.random.randint(0, 1))
    channels = (2, b.shape(x)[1])[:: 1 if op == "Conv" else -1]
    bias = [b.floats(2)] * b.random.randint(0, 1)
    return b.add(op, x, b.floats(*channels, *[size] * spatial), *bias, **geometry)


@step
def batch_norm(b, x):
    if len(b.shape(x)) < 2:
        raise MisfitError
    count = b.shape(x)[1]
    parameters = [*(b.floats(count) for _ in range(3)), b.constant([3] * count, np.float32)]
    return b.add("BatchNormalization", x, *parameters, epsilon=1.0)


@step
def positives(b, x):
    flat = b.add("Reshape", x, b.constant([-1]))
    found = b.add("NonZero", b.add("Greater", flat, b.floats()))
    return b.add("Gather", flat, b.add("Squeeze", found, axes=[0]))


@step
def sequence(b, x):
    axis = b.axis(x)
    if b.random.random() < 0.5:
        items = b.add("SplitToSequence", x, axis=axis, keepdims=b.random.randint(0, 1))
    else:
        items = b.add("SequenceConstruct", *alike(b, x, 2))
        items = b.add("SequenceInsert", items, x, b.constant(b.random.randint(-2, 2)))
    if b.random.random() < 0.5:
        return b.add("SequenceAt", items, b.constant(b.random.randint(-2, 1)))
    return b.add("ConcatFromSequence", items, axis=axis, new_axis=b.random.randint(0, 1))


def subgraph(b):
    if b.depth > 1:
        raise MisfitError
    return Builder(b.random, b.opset, b)


@step
def branch(b, x):
    graphs = []
    for inner in (subgraph(b), subgraph(b)):
        result = inner.add("Identity", inner.grow(x, b.random.randint(0, 3)))
        graphs.append((inner.graph([], [result]), len(inner.shape(result))))
    if graphs[0][1] != graphs[1][1]:
        raise MisfitError
    condition = b.add(
        b.random.choice(("Equal", "Less")), b.some_size(), b.constant([b.random.randint(0, 3)])
    )
    return b.add("If", condition, then_branch=graphs[0][0], else_branch=graphs[1][0])


@step
def loop(b, x):
    inner = subgraph(b)
    trip, going, state = (inner.value(e) for e in (np.array(0), np.array(True), b.examples[x]))
    inner.pool.append(state)
    after = inner.add("Identity", inner.grow(state, b.random.randint(0, 3)))
    if len(inner.shape(after)) != len(b.shape(x)):
        raise MisfitError
    item = inner.add("Add", inner.add("Neg", x), inner.add("Cast", trip, to=TensorProto.FLOAT))
    stops = b.random.random() < 0.3
    goes_on = inner.add("Less", trip, inner.constant(1)) if stops else inner.add("Identity", going)
    inputs = [inner.info(name, ranked=True) for name in (trip, going, state)]
    body = inner.graph(inputs, [goes_on, after, item])
    fixed = b.random.random() < 0.7
    trips = (
        b.constant(b.random.randint(1, 3))
        if fixed
        else b.add("Clip", b.some_size(), *map(b.constant, (1, 3)))
    )
    results = b.add("Loop", trips, b.constant(True, bool), x, outputs=2, body=body)
    return b.random.choice(results)
