"""Ops that read shapes, and ops that make tensors out of them."""

import numpy as np

from ..._dims import MAX_SIZE, ceildiv, maximum, product
from ..._graph import Fact, Node, dtypes, from_front, integers, static
from ..context import Context, shape_rule
from ..elements import is_small
from .arithmetic import with_elements
from .layout import sizes_in


@shape_rule("Shape")
def shape(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    if data.shape is None:
        return Fact(dtypes.INT64, (context.fresh(),))
    sizes = data.shape[node.attribute("start") : node.attribute("end")]
    return Fact(dtypes.INT64, (len(sizes),), sizes)


@shape_rule("Size")
def size(node: Node, context: Context) -> Fact:
    dims = node.inputs[0].fact.shape
    return Fact(dtypes.INT64, (), None if dims is None else (context.size(product(dims)),))


@shape_rule("ConstantOfShape")
def constant_of_shape(node: Node, context: Context) -> Fact:
    fill = Fact.of(value) if (value := node.attribute("value")) else Fact(dtypes.FLOAT)
    result = fill.with_shape(map(context.size, sizes_in(node.inputs[0].fact, context)))
    if fill.known_elements and fill.size == 1 and is_small(result.shape):
        return result._replace(known_elements=fill.known_elements * (result.size or 0))
    return result


@shape_rule("Range")
def range_(node: Node, context: Context) -> Fact:
    facts = [value.fact for value in node.inputs]
    dtype = facts[0].dtype
    if not all(fact.known_elements for fact in facts):
        length = _length_of_float_range(node)
        return Fact(dtype, (context.fresh() if length is None else length,))
    start, limit, step = (fact.elements[0] for fact in facts)
    if not isinstance(step, int) or not step:
        return Fact(dtype, (context.function_of("range", limit - start, step),))
    count = ceildiv(maximum(limit - start if step > 0 else start - limit, 0), abs(step))
    result = Fact(dtype, (context.size(count),))
    if isinstance(count, int) and is_small(result.shape):
        return with_elements(result, [start + index * step for index in range(count)], context)
    return result


def _length_of_float_range(node: Node) -> int | None:
    """Count the steps between constants, if that is the same however a runtime rounds."""
    tensors = [value.tensor for value in node.inputs if value.tensor and value.tensor.size == 1]
    if len(tensors) < 3 or tensors[0].dtype not in (dtypes.FLOAT, dtypes.DOUBLE):
        return None
    start, limit, step = (tensor.array().ravel()[0] for tensor in tensors)
    with np.errstate(all="ignore"):
        wide_step = np.float64(step)
        quotients = [(limit - start) / step, (limit - start) / wide_step]
        quotients.append((np.float64(limit) - start) / wide_step)
    counts = np.maximum(np.ceil(quotients), 0)
    return int(counts[0]) if counts[0] < MAX_SIZE and (counts == counts[0]).all() else None


@shape_rule("OneHot")
def one_hot(node: Node, context: Context) -> Fact:
    indices, depth, values = (value.fact for value in node.inputs)
    sizes = list(indices.dims)
    axis = from_front(node.attribute("axis"), indices.rank + 1)
    sizes.insert(
        axis, context.size(depth.known_elements[0]) if depth.known_elements else context.fresh()
    )
    result = values.with_shape(sizes)
    positions = static(indices.known_elements)
    # Runtimes disagree on negative indices before opset 11.
    if not positions or min(positions) < 0 or values.size != 2:
        return result
    if not values.known_elements or not is_small(result.shape):
        return result
    count = integers(result.shape)[axis]
    is_hot = np.equal.outer(np.reshape(positions, integers(indices.shape)), np.arange(count))
    picks = np.moveaxis(is_hot, -1, axis).ravel().tolist()
    return result._replace(known_elements=tuple(values.elements[pick] for pick in picks))


@shape_rule("RandomNormalLike", "RandomUniformLike", "Bernoulli", "EyeLike")
def like(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    return Fact(dtypes.checked(node.attribute("dtype", data.dtype)), data.shape)
