"""Building small models from text, simplifying them, and holding the result to the original."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from old_versions import IS_OLD

import onnxfold
from onnxfold._base.options import Options
from onnxfold._driver.api import simplify_model
from onnxfold._rewrite.profile import Violation
from onnxfold._shapes import declare_facts
from onnxfold._storage import Fingerprint

FIXTURES = Path(__file__).parent.parent / "fixtures"
# For each run, the sizes that dynamic dimensions take in turn.
SIZES = ((2, 3, 5, 4), (1, 1, 1, 1), (7, 7, 7, 7), (3, 12, 1, 2))


END = 2**63 - 1
# Lists in types, attributes and initializers come first, so that their numbers are passed over.
_CONSTANT_IN_PLACE = re.compile(
    r"[\w=] ?\[[^]]*\]|\{[^{}(]*\}"
    r"|(?<=[(,])\s*(?P<constant>\[[-\d., END]*\]|-?\d[\d.]*)(?=[,)])"
)


def parse(text, opset=17, **weights):
    """Build a model from a graph in ONNX's text form. A weight is an array, or a shape to fill.

    A node's input may be a constant written in place, as in `Gather(x, 3)` or `Tile(x, [1,2])`.
    It is int64, or float32 if it has a decimal point. END stands for the largest int64.
    """
    text, in_place = _name_constants(text)
    weights = in_place | weights
    imports = f'["": {opset}, "vendor": 1, "local": 1, "com.microsoft": 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> test {text}")
    random = np.random.default_rng(0)
    for name, given in weights.items():
        if isinstance(given, onnx.SparseTensorProto):
            model.graph.sparse_initializer.append(given)
            continue
        if isinstance(given, tuple):
            given = random.uniform(0.5, 1.5, given).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(given), name))
    return model


def _name_constants(text):
    constants = {}

    def name(found):
        if not (written := found["constant"]):
            return found[0]
        kind, dtype = (float, np.float32) if "." in written else (int, np.int64)
        numbers = written.strip("[]").replace("END", str(END)).split(",")
        array = np.array([kind(each) for each in numbers if each], dtype)
        key = f"k{len(constants)}"
        constants[key] = array if written.startswith("[") else array.reshape(())
        return key

    return _CONSTANT_IN_PLACE.sub(name, text), constants


def graph(inputs, body):
    """Return the text of a graph whose outputs are `y` and `z`, of whatever type they get."""
    outputs = [each for each in "yz" if re.search(rf"\b{each}(, \w+)* =", body)]
    return f"({inputs}) => ({', '.join(outputs)}) {{ {body} }}"


def model_of(inputs, body, opset=17, **weights):
    return parse(graph(inputs, body), opset, **weights)


def branches(then, otherwise, outputs="t"):
    """Return the attributes of an If, from the bodies of its branches."""
    first, second = (f"() => ({outputs}) {{ {body} }}" for body in (then, otherwise))
    return f"<then_branch = a {first}, else_branch = b {second}>"


def ints(**numbers):
    return {name: np.array(each, np.int64) for name, each in numbers.items()}


def floats(**numbers):
    return {name: np.array(each, np.float32) for name, each in numbers.items()}


class Refusing:
    """A target's table that refuses some ops, or the nodes of which a function says so."""

    def __init__(self, illegal):
        self.illegal = illegal if callable(illegal) else lambda node: node.op in illegal

    def violations(self, node):
        return [Violation("test", "It is illegal.")] if self.illegal(node) else []


def session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    try:
        return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        if IS_OLD and re.search("official released|Unsupported model IR version", str(error)):
            pytest.skip("onnxruntime is too old for this opset")
        raise


def run(model, **feed):
    return session(model).run(None, feed)


def random_feed(model, sizes, seed=0):
    random, named, feed = np.random.default_rng(seed), {}, {}
    weights = {tensor.name for tensor in model.graph.initializer}
    for value in (value for value in model.graph.input if value.name not in weights):
        tensor, shape = value.type.tensor_type, []
        for axis, dim in enumerate(tensor.shape.dim):
            key = dim.dim_param or (value.name, axis)
            known = dim.HasField("dim_value")
            shape.append(
                dim.dim_value if known else named.setdefault(key, sizes[len(named) % len(sizes)])
            )
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        is_float = dtype.kind == "f"
        numbers = random.normal(0, 2, shape) if is_float else random.integers(0, 2, shape)
        feed[value.name] = np.asarray(numbers).astype(dtype)
    return feed


def extreme_feeds(model, sizes=SIZES[:2]):
    """Feeds with one NaN, infinity or large number in each float input in turn, and with ties."""
    random, feeds = np.random.default_rng(0), []
    for feed in (random_feed(model, each, seed) for seed, each in enumerate(sizes)):
        floats = [name for name, array in feed.items() if array.dtype.kind == "f" and array.size]
        feeds += [feed, feed | {name: np.asarray(np.sign(feed[name])) for name in floats}]
        for name in floats:
            large = np.finfo(feed[name].dtype).max ** 0.4
            for number in (np.nan, np.inf, -np.inf, large, -large):
                array = feed[name].copy()
                array.flat[random.integers(array.size)] = number
                feeds.append(feed | {name: array})
    return feeds


def assert_close(expected, actual):
    if isinstance(expected, list):
        for pair in zip(expected, actual, strict=True):
            assert_close(*pair)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = 1e-2 if expected.dtype == np.float16 else 2e-5
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * float(scale))


def assert_true_claims(model, feeds, runner=session):
    """Assert that every declared size holds on each feed, and that one name is one size.

    If the feed gives a name two sizes, it means the first inside the model, and any in the outputs.
    """
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    graph = probe.graph
    claims = [
        v
        for v in (*model.graph.value_info, *model.graph.output)
        if v.type.tensor_type.HasField("shape")
    ]
    claims = [
        claim
        for claim in claims
        if any(dim.WhichOneof("value") for dim in claim.type.tensor_type.shape.dim)
    ]
    graph.ClearField("value_info")
    graph.ClearField("output")
    graph.output.extend(onnx.ValueInfoProto(name=claim.name) for claim in claims)
    if not claims or not feeds:
        return
    probing = runner(probe)
    for feed in feeds:
        _assert_sizes(model, feed, zip(claims, probing.run(None, feed), strict=True))


def _assert_sizes(model, feed, claimed):
    fed = [
        (dim.dim_param, size)
        for value in model.graph.input
        if value.name in feed
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape, strict=False)
        if dim.dim_param
    ]
    named = dict(reversed(fed))
    excused = list(model.graph.output) if len(set(fed)) > len(named) else []
    for claim, array in claimed:
        for dim, size in zip(claim.type.tensor_type.shape.dim, array.shape, strict=False):
            if dim.HasField("dim_value"):
                assert dim.dim_value == size, claim.name
            elif dim.dim_param and claim not in excused:
                assert named.setdefault(dim.dim_param, size) == size, claim.name


def assert_equivalent(original, result, feeds, must_run=True, runner=session):
    """On each feed that the original runs, of which by default there must be one."""
    before, after, compared = runner(original), runner(result), []
    for feed in feeds:
        try:
            expected = before.run(None, feed)
        except Exception:
            continue
        assert_close(expected, after.run(None, feed))
        compared.append(feed)
    assert compared or not must_run, "the original ran on no feed"
    assert_true_claims(result, compared, runner)


def simplify_by(plan, model, **options):
    """Simplify by the test's own Plan of rules, lowerings and tables, or as usual if it is None."""
    return simplify_model(model, Options(**options), lambda _: None, plan)


def unverified(model, shapes=None, **options):
    """Return the Result of simplifying. Neither model is run."""
    return onnxfold.simplify(model, shapes, verify=False, **options)


def checked(model, feeds=None, sizes=SIZES, plan=None, runner=session, **options):
    """The Result of simplifying without the net of verification, held to the original here."""
    result = simplify_by(plan, model, verify=False, **options)
    onnx.checker.check_model(result.model)
    Fingerprint(result._work.model).check(result.model)  # or else a verified save would refuse it
    feeds = feeds or [random_feed(result.model, each, seed) for seed, each in enumerate(sizes)]
    claiming = result.model if "target" in options else with_inner_names(result)
    assert_equivalent(model, claiming, feeds, runner=runner)
    return result


def with_inner_names(result):
    """Return the result's model with all that is known of its inner sizes written down."""
    declare_facts(result._work.model, name_inner_sizes=True)
    named = result._layout.proto()
    declare_facts(result._work.model)
    return named


def simplified(text, opset=17, weights=None, **options):
    """The simplified ModelProto of a graph in text form. Both are run, at several sizes."""
    return checked(parse(text, opset, **(weights or {})), **options).model


def walk(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from walk(attribute.g)


def ops(model):
    """The op types in order, each subgraph's after its node."""
    return [node.op_type for node in walk(model.graph)]


def op_counts(model):
    return Counter(ops(model))


def constants(model):
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
