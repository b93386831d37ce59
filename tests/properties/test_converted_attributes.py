"""Single nodes with seeded attributes and sizes, converted up and down and run in onnxruntime.

A conversion may be refused. If it is not, the result agrees wherever the original runs.
"""

from functools import cache
from random import Random

import numpy as np
import onnx
import pytest
from helpers import assert_close, session
from hypothesis import settings
from onnx import helper, numpy_helper

import onnxfold
from onnxfold._runtime import newest_opset

EXAMPLES = settings().max_examples // 4  # of each kind
SIZES = (1, 1, 2, 3, 4, 5, 6, 7, 9, 10, 12)
SCALES = (0.3, 0.5, 0.6, 0.75, 1, 1, 1.1, 1.25, 1.5, 2, 2, 3)
COORDINATES = ("half_pixel", "asymmetric", "asymmetric", "align_corners", "pytorch_half_pixel",
               "half_pixel_symmetric", "tf_half_pixel_for_nn")  # fmt: skip
ROUNDINGS = ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
EQUATIONS = ("bnd,bn->bd", "ij,jk->ik", "bij,bjk->bik", "ijk,ljk->il", "ij,ij->i", "i,j->ij",
             "ij,jk,kl->il", "ij,j,jk->ik", "ijk->ki", "ab,ab")  # fmt: skip
REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare")
# On empty data onnxruntime crashes in these, or skips the check of their indices and windows.
NEVER_EMPTY = ("AveragePool", "Einsum", "GatherND", "LpPool", "MaxPool")
f32 = np.float32


class Draw(Random):
    def among(self, *options):
        return self.choice(options)

    def some(self, count, *options):
        return [self.choice(options) for _ in range(count)]

    def axis(self, rank):
        return self.among(None, *range(-rank, rank))

    def axes(self, rank):
        return [a - rank * self.among(0, 1) for a in self.sample(range(rank), self.among(1, 2))]

    def flag(self):
        return self.among(None, 0, 1)


# Each gives an op, the shapes of its data with a letter for each size, and its parameters by name.


def window(draw, rank):
    kernel, mode = (
        draw.some(rank, 1, 2, 3, 4),
        draw.among(None, "SAME_UPPER", "SAME_LOWER", "VALID"),
    )
    return {
        "kernel_shape": kernel,
        "auto_pad": mode,
        "pads": None if mode else [draw.randrange(size) for size in kernel * 2],
        "strides": draw.some(rank, 1, 2, 3, 5),
        "dilations": draw.among(None, None, draw.some(rank, 1, 2)),
    }


def pool(draw):
    op, shape = (
        draw.among("AveragePool", "AveragePool", "MaxPool", "LpPool"),
        draw.among("nct", "nchw"),
    )
    rest = {"ceil_mode": draw.flag(), "count_include_pad": draw.flag(), "p": draw.among(1, 2, 3)}
    return op, [shape], window(draw, len(shape) - 2) | rest


def convolution(draw):
    parameters = window(draw, 1)
    weights = f32(draw.some(parameters["kernel_shape"][0], 1, -2, 3)).reshape(1, 1, -1)
    return draw.among("Conv", "ConvTranspose"), ["n1t"], parameters | {"W": weights}


def resize(draw):
    by_scales = {"scales": f32([1, 1, *draw.some(2, *SCALES)])}
    by_sizes = {"scales": f32([]), "sizes": [1, 1, *draw.some(2, *SIZES)]}
    sampling = {
        "mode": draw.among("nearest", "nearest", "linear", "linear", "cubic"),
        "coordinate_transformation_mode": draw.choice(COORDINATES),
        "nearest_mode": draw.choice(ROUNDINGS),
        "roi": f32([]),
        "antialias": draw.among(None, None, 1),
        "keep_aspect_ratio_policy": draw.among(None, None, "not_larger", "not_smaller"),
    }
    op = draw.among("Resize", "Resize", "Resize", "Upsample")
    return op, ["11hw"], draw.among(by_scales, by_scales, by_sizes) | sampling


def einsum(draw):
    equation = draw.choice(EQUATIONS)
    terms = equation.partition("->")[0].split(",")
    shapes = ["".join(draw.among(c, c, c.upper(), "1") for c in term) for term in terms]
    return "Einsum", shapes, {"equation": equation}


def reduction(draw):
    axes = draw.among(None, draw.axes(3), draw.axes(3))
    parameters = {"axes": axes, "keepdims": draw.flag(), "noop_with_empty_axes": draw.flag()}
    return f"Reduce{draw.choice(REDUCTIONS)}", ["abc"], parameters


def along_an_axis(draw):
    op = draw.among("Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "Flatten", "TopK")
    flags = {name: draw.flag() for name in ("keepdims", "select_last_index", "largest")}
    return op, [draw.among("abc", "ab1")], {"axis": draw.axis(3), "k": 2, "K": [2]} | flags


def split(draw):
    parts = draw.among({"num_outputs": 2}, {"split": draw.some(2, 0, 1, 2, 3)})
    return "Split", ["ab"], {"axis": draw.axis(2)} | parts


def slicing(draw):
    axes, ends = draw.axes(3), (-99, -3, -1, 0, 1, 2, 99, 2**63 - 1)
    bounds = {name: draw.some(len(axes), *ends) for name in ("starts", "ends")}
    steps = draw.among(None, draw.some(len(axes), 1, 1, 2, -1, -2))
    return "Slice", ["abc"], bounds | {"axes": axes, "steps": steps}


def padding(draw):
    axes, mode = draw.among(None, draw.axes(2)), draw.among("constant", "edge", "reflect", "wrap")
    pads = draw.some(2 * len(axes or "ab"), -1, 0, 0, 1, 2, 3)
    fill = {"value": 1.5, "constant_value": f32(1.5)}
    return "Pad", ["ab"], {"pads": pads, "axes": axes, "mode": mode} | fill


def reshaping(draw):
    return draw.among(
        ("Squeeze", ["1a1"], {"axes": draw.among(None, [0], [-1], [-1, 0])}),
        ("Unsqueeze", ["ab"], {"axes": draw.axes(3)}),
        ("Reshape", ["abc"], {"shape": draw.some(2, 0, -1, 2), "allowzero": draw.flag()}),
        ("Shape", ["abc"], {"start": draw.axis(5), "end": draw.axis(5)}),
        ("DepthToSpace", ["n8hw"], {"blocksize": 2, "mode": draw.among("DCR", "CRD")}),
    )


def indexing(draw):
    indices, axis = np.array([draw.sample((-2, -1, 0, 1), 1)]), draw.axis(2)
    along, order = {"indices": indices, "axis": axis}, {"exclusive": 1, "reverse": draw.flag()}
    updates = {"updates": f32([[7]]), "reduction": draw.among(None, "add", "mul", "max")}
    return draw.among(
        (draw.among("Gather", "GatherElements"), ["ab"], along),
        (draw.among("Scatter", "ScatterElements"), ["ab"], along | updates),
        ("GatherND", ["1ab"], {"indices": indices, "batch_dims": draw.flag()}),
        ("Trilu", ["abc"], {"k": np.array(draw.among(-2, 0, 1)), "upper": draw.flag()}),
        ("CumSum", ["ab"], {"axis": np.array(axis or 0)} | order),
    )  # fmt: skip


def elementwise(draw):
    bounds = {name: draw.among(None, f32(-1), f32(0.5)) for name in ("min", "max")}
    binary = ("Max", "Min", "Sum", "Mean", "GreaterOrEqual", "LessOrEqual", "Equal", "Mod", "PRelu")
    unary = ("Round", "Sign", "Celu", "HardSwish", "Mish", "Gelu", "Shrink", "ThresholdedRelu")
    return draw.among(
        ("Clip", ["ab"], bounds),
        (draw.choice(binary), ["ab", draw.among("ab", "B", "A1")], {"fmod": 1}),
        (draw.choice(unary), ["ab"], {"alpha": draw.among(None, 0.5, 2.0)}),
    )


def layer(draw):
    scale = {name: f32([1, -2, 3, 0.5]) for name in ("Scale", "scale", "bias")}
    turned = {"transA": draw.flag(), "transB": draw.flag(), "beta": draw.among(None, 0.0, 2.0)}
    return draw.among(
        ("Gemm", ["aa", "aa", *draw.among([], ["B"])], turned),
        (f"{draw.among('Layer', 'RMS')}Normalization", ["ab4"], scale | {"axis": draw.axis(3)}),
        ("GroupNormalization", ["n4t"], scale | {"num_groups": draw.among(1, 2, 4)}),
    )  # fmt: skip


KINDS = (pool, convolution, resize, einsum, reduction, along_an_axis, split, slicing, padding,
         reshaping, indexing, elementwise, layer)  # fmt: skip


@cache
def opsets_of(op):
    """Those on either side of each change."""
    schemas = onnx.defs.get_all_schemas_with_history()
    changes = {each.since_version for each in schemas if (each.name, each.domain) == (op, "")}
    return sorted({min(max(v - step, 7), newest_opset()) for v in changes for step in (0, 1)})


def model_of(op, shapes, parameters, opset):
    """Each parameter is an attribute or an input, as the opset has it, or else is left out."""
    schema, given = onnx.defs.get_schema(op, opset), parameters.items()
    data = [helper.make_tensor_value_info(f"x{n}", 1, shape) for n, shape in enumerate(shapes)]
    later = [formal.name for formal in schema.inputs[len(data) :]]
    inputs = {k: np.asarray(v) for k, v in given if k in later and v is not None}
    attributes = {k: np.asarray(v).tolist() for k, v in given if k in schema.attributes}
    names = [value.name for value in data] + [name if name in inputs else "" for name in later]
    outputs = ["y", "z"] if op in ("Split", "TopK") else ["y"]
    while not names[-1]:
        names.pop()
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        "test",
        data,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in inputs.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def draw_sizes(draw, shapes, may_be_empty):
    """A capital letter is a size that may be broadcast against its small letter."""
    options = (0, *SIZES) if may_be_empty else SIZES
    sizes = {c: draw.choice(options) for c in sorted(set("".join(shapes).lower()))}
    sizes |= {c.upper(): draw.among(1, size) for c, size in sizes.items()}
    return [[int(c) if c.isdigit() else sizes[c] for c in shape] for shape in shapes]


def overhangs(op, parameters, shape):
    """Whether a window is longer than the padded data, which the standard does not allow."""
    if op != "AveragePool" or "SAME" in (parameters["auto_pad"] or ""):
        return False
    kernel = parameters["kernel_shape"]
    padding = np.reshape(parameters["pads"] or [0, 0], (2, -1)).sum(axis=0)
    return bool(parameters["count_include_pad"]) and (shape[2:] + padding < kernel).any()


def runs_compared(kind, seed):
    draw, numbers = Draw(seed), np.random.default_rng(seed)
    op, shapes, parameters = kind(draw)
    old, new = draw.sample(opsets_of(op), 2)
    runs = [draw_sizes(draw, shapes, op not in NEVER_EMPTY) for _ in range(12)]
    declared = [[int(c) if c.isdigit() else c for c in shape] for shape in shapes]
    if draw.random() < 0.4:
        declared, runs = runs[0], runs[:1]
    try:
        model = model_of(op, declared, parameters, old)
        original = session(model)
    except Exception:
        return 0
    expected = []
    for sizes in runs:
        feed = {f"x{n}": f32(numbers.integers(-8, 9, each) / 2) for n, each in enumerate(sizes)}
        if overhangs(op, parameters, sizes[0]):
            continue
        try:
            expected.append((feed, original.run(None, feed)))
        except Exception:
            continue
    if not expected:
        return 0
    try:
        result = onnxfold.simplify(model, opset=new, allow_empty=True, verify=False).model
    except onnxfold.OptionError:
        return 0
    for feed, outputs in expected:
        try:
            assert_close(outputs, session(result).run(None, feed))
        except Exception as error:
            sizes = [array.shape for array in feed.values()]
            pytest.fail(f"{op} from {old} to {new}, {declared} as {sizes}, {parameters}: {error}")
    return len(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_converted_node_agrees_wherever_the_original_runs(kind):
    assert sum(runs_compared(kind, seed) for seed in range(EXAMPLES))
