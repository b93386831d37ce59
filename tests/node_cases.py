"""The node test cases of the onnx package, and what the tests that use them share."""

import os
import pickle
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from helpers import run
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

BUILD = Path(__file__).parent.parent / "build"
IS_LONG = os.environ.get("HYPOTHESIS_PROFILE") == "long"


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    feed: dict
    outputs: list


@cache
def all_cases():
    """Return the cases. Generating them is slow, so a file keeps them for other processes."""
    path = BUILD / f"node-cases-onnx{onnx.__version__}-numpy{np.__version__}.pickle"
    if not path.exists():
        BUILD.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps(_generate()))
        partial.replace(path)
    return pickle.loads(path.read_bytes())


@cache
def distinct_cases():
    """Return all the cases in the long profile, and otherwise one of each form of an op."""
    if IS_LONG:
        return all_cases()
    return list({_form_of(case): case for case in all_cases()}.values())


def _form_of(case):
    """Sum a case up by its attributes and inputs. Those of several nodes go by their ops alone."""
    node, *others = case.model.graph.node
    if others:
        return frozenset(each.op_type for each in (node, *others))
    attributes = [(each.name, each.s, np.sign(each.i)) for each in node.attribute]
    return node.op_type, *attributes, *map(bool, node.input), len(node.output)


def _generate():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        generated = collect_testcases(None)
    found = []
    for case in generated:
        inputs, outputs = (list(map(as_array, side)) for side in case.data_sets[0])
        names = [value.name for value in case.model.graph.input]
        found.append(Case(case.name, case.model, dict(zip(names, inputs, strict=True)), outputs))
    return found


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def variant(case, symbolic, constant):
    """The model with every size symbolic or not, and the inputs in a slice made constant."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph = model.graph
    for value in list(graph.input)[constant]:
        if value.type.HasField("tensor_type"):
            graph.initializer.append(numpy_helper.from_array(case.feed[value.name], value.name))
            graph.input.remove(value)
    for index, value in enumerate(graph.input if symbolic else ()):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            dim.dim_param = f"size_{index}_{axis}"
    model.ir_version = max(model.ir_version, 4)
    return model


def outcomes(cases, check):
    """The result of `check` for each case. Every failure is reported, not only the first."""
    results, failures = [], []
    for case in cases:
        try:
            results.append(check(case))
        except Exception as error:
            failures.append(f"{case.name}: {error!r}"[:300])
    assert not failures, "\n".join(failures)
    return results


def runnable(model):
    """With the oldest opset that means the same, since onnxruntime lags behind onnx."""
    (opset,) = (entry for entry in model.opset_import if not entry.domain)
    schemas = (onnx.defs.get_schema(node.op_type, opset.version) for node in model.graph.node)
    opset.version = max(7, *(schema.since_version for schema in schemas))
    model.ir_version = max(4, helper.find_min_ir_version_for([opset]))
    return model


def is_close(actual, expected):
    if actual.shape != expected.shape:
        return False
    if expected.dtype.kind in "OUS":
        return actual.tolist() == expected.tolist()
    if actual.dtype != expected.dtype:
        return False
    if expected.dtype.kind != "f":
        return actual.tobytes() == expected.tobytes()
    tolerance = 4e-3 if expected.dtype == np.float16 else 1e-5
    return np.allclose(actual, expected, rtol=max(tolerance, 1e-3), atol=tolerance, equal_nan=True)


def assert_right_outputs(result, case):
    """Hold a rewritten model to the outputs of its case, and say whether anything could run it."""
    outputs = outputs_of(result, case)
    if outputs is not None and not agree(outputs, case.outputs):
        # Where onnxruntime departs from the expected outputs, it must do so as it did before.
        assert agree(outputs, outputs_of(runnable(variant(case, False, slice(0))), case))
    return outputs is not None


def outputs_of(model, case):
    """By onnxruntime, or by onnx's evaluator where that has no kernel."""
    feed = {value.name: case.feed[value.name] for value in model.graph.input}
    for attempt in (lambda: run(model, **feed), lambda: ReferenceEvaluator(model).run(None, feed)):
        try:
            with np.errstate(all="ignore"):
                return attempt()
        except Exception:
            continue
    return None


def agree(actual, expected):
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(agree, actual, expected))
    if expected is None or actual is None:
        return actual is expected
    if expected.dtype.name.startswith("float8"):
        actual = actual.view(expected.dtype)  # onnxruntime gives the bytes
    if expected.dtype.name.startswith(("bfloat", "float8")):
        return np.allclose(np.float32(actual), np.float32(expected), 3e-2, 1e-2, equal_nan=True)
    return is_close(np.asarray(actual), expected)
