"""Random graphs of the patterns that exporters write.

All numbers are small and dyadic, so arithmetic is exact and no rounding can excuse a difference.
Each node is run as it is added, and dropped if it does not fit.
"""

import itertools
import math

import numpy as np
from helpers import session
from onnx import TensorProto, helper, numpy_helper

INT_MAX = 2**63 - 1
OPSETS = (11, 13, 17, 20)
BOUNDS = (0, 0, 1, 2, 3, -1, -2, 100, -100, INT_MAX, -INT_MAX)
AS_INPUT_SINCE = {"Squeeze": 13, "Unsqueeze": 13, "ReduceSum": 13, "ReduceMax": 18, "Split": 13}
STEPS = []


class MisfitError(Exception):
    pass


def step(function):
    STEPS.append(function)
    return function


def sample(random, shape):
    return np.array([random.randint(-4, 4) for _ in range(math.prod(shape))], np.float32).reshape(
        shape
    )


class Builder:
    def __init__(self, random, opset, outer=None):
        self.random, self.opset, self.nodes, self.weights = random, opset, [], []
        self.examples = dict(outer.examples) if outer else {}
        self.pool = list(outer.pool) if outer else []
        self.names = outer.names if outer else (f"v{n}" for n in itertools.count())
        self.depth = outer.depth + 1 if outer else 0

    def value(self, example):
        self.examples[name := next(self.names)] = example
        return name

    def constant(self, values, dtype=np.int64):
        name = self.value(np.array(values, dtype))
        self.weights.append(numpy_helper.from_array(self.examples[name], name))
        return name

    def floats(self, *shape):
        return self.constant(sample(self.random, shape), np.float32)

    def add(self, op, *inputs, outputs=1, **attributes):
        for name in ("axes", "split"):
            if name in attributes and self.opset >= AS_INPUT_SINCE[op]:
                inputs = (*inputs, self.constant(attributes.pop(name)))
        node = helper.make_node(
            op, inputs, [next(self.names) for _ in range(outputs)], **attributes
        )
        read = {name for name in reads(node) if name in self.examples}
        graph = helper.make_graph(
            [node],
            "step",
            [self.info(n) for n in read],
            [helper.make_empty_tensor_value_info(n) for n in node.output],
        )
        try:
            results = session(self.model(graph)).run(None, {n: self.examples[n] for n in read})
        except Exception as error:
            raise MisfitError from error
        for array in (
            array
            for result in results
            for array in (result if isinstance(result, list) else [result])
        ):
            if (
                not 0 < array.size <= 2000
                or array.ndim > 5
                or not np.abs(array.astype(float)).max() < 2**11
            ):
                raise MisfitError
        self.nodes.append(node)
        self.examples.update(zip(node.output, results, strict=True))
        return node.output[0] if outputs == 1 else list(node.output)

    def info(self, name, ranked=False):
        example = self.examples[name]
        if isinstance(example, list):
            return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)
        dtype = helper.np_dtype_to_tensor_dtype(example.dtype)
        return helper.make_tensor_value_info(name, dtype, [None] * example.ndim if ranked else None)

    def model(self, graph):
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9
        )

    def graph(self, inputs, outputs):
        outputs = [self.info(name, ranked=True) for name in outputs]
        return helper.make_graph(self.nodes, "random", inputs, outputs, self.weights)

    def shape(self, name):
        return self.examples[name].shape

    def axis(self, name, extra=0):
        rank = len(self.shape(name)) + extra
        if not rank:
            raise MisfitError
        return self.random.randrange(-rank, rank)

    def other(self, like=None):
        fitting = [
            name for name in self.pool if like is None or self.shape(name) == self.shape(like)
        ]
        return self.random.choice(fitting or [like])

    def size(self, name, axis):
        """One dimension as a vector, read the way an exporter would."""
        shape = self.add("Shape", name)
        if self.random.random() < 0.5:
            return self.add("Unsqueeze", self.add("Gather", shape, self.constant(axis)), axes=[0])
        return self.add("Slice", shape, self.constant([axis]), self.constant([axis + 1 or INT_MAX]))

    def some_size(self):
        source = self.other()
        size = self.size(source, self.axis(source))
        for _ in range(self.random.choice((0, 0, 1, 2))):
            op = self.random.choice(("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"))
            fixed = op in ("Div", "Mod") or self.random.random() < 0.6
            operand = (
                self.constant([self.random.choice((1, 2, 3, -2))]) if fixed else self.some_size()
            )
            size = self.add(op, size, operand)
        return size

    def grow(self, current, count):
        for _ in range(count):
            if self.random.random() < 0.15:
                current = self.other()
            try:
                current = self.random.choice(self.focus)(self, current)
            except MisfitError:
                continue
            self.pool.append(current)
        return current

    @property
    def focus(self):
        """A few kinds of step for a while, so that patterns of two and three come up."""
        if not hasattr(self, "_focus") or self.random.random() < 0.15:
            self._focus = self.random.sample(STEPS, self.random.randint(2, 4))
        return self._focus


def reads(node):
    yield from node.input
    for attribute in node.attribute:
        own = {value.name for value in attribute.g.input}
        inner = (name for each in attribute.g.node for name in reads(each))
        yield from (name for name in inner if name not in own)


def random_model(random):
    """A model, and for each input the names or sizes of its dimensions."""
    build, inputs = Builder(random, random.choice(OPSETS)), {}
    example = {"N": 2, "M": random.choice((2, 3, 4)), "K": 6}
    for _ in range(random.randint(1, 2)):
        dims = [random.choice(("N", "M", "K", 1, 2, 4)) for _ in range(random.randint(1, 4))]
        name = build.value(sample(random, [example.get(dim, dim) for dim in dims]))
        inputs[name] = dims
        build.pool.append(name)
    last = build.grow(build.pool[0], random.randint(3, 14))
    outputs = dict.fromkeys(
        [build.add("Identity", last), build.other(), build.add("Size", build.other())]
    )
    infos = [
        helper.make_tensor_value_info(n, TensorProto.FLOAT, dims) for n, dims in inputs.items()
    ]
    return build.model(build.graph(infos, outputs)), inputs, example
