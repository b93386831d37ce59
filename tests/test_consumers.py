"""Results and rules against the real OpenVINO and tract, which the `consumers` extra installs."""

import sys
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from helpers import FIXTURES, run
from target_cases import CASES, case, empty_branch

import onnxfold
from onnxfold._targets import target_named


def load_tract(path, shapes):
    import tract

    model = tract.onnx().load(str(path))
    names = [model.input_name(index) for index in range(model.input_count())]
    for index, name in enumerate(names):
        if name in shapes:
            model.set_input_fact(index, ",".join([*map(str, shapes[name]), "f32"]))
    for index in range(model.output_count() if shapes else 0):
        model.set_output_fact(index, None)
    runnable = model.into_model().into_runnable()
    return lambda feed: [t.to_numpy().copy() for t in runnable.run([feed[name] for name in names])]


def load_openvino(path, _):
    # Importing openvino would also import its converter, which reports usage over the network.
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(path), "CPU", settings)
    return lambda feed: [np.array(array) for array in compiled(feed).values()]


def load(target, model, folder, shapes=()):
    if find_spec(target) is None:
        pytest.skip(f"{target} is not installed")
    onnx.save(model, folder / "model.onnx")
    return {"tract": load_tract, "openvino": load_openvino}[target](folder / "model.onnx", shapes)


def assert_runs_right(target, model, feed, folder, shapes=()):
    outputs = load(target, model, folder, shapes)(feed)
    for actual, expected in zip(outputs, run(model, **feed), strict=True):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


INPUTS = {
    "resnet50": ("image", [1, 3, 64, 64]),
    "gru_constantfill": ("audio", [5, 1, 10]),
    "gru_spotter": ("audio", [5, 1, 20]),
    "mask_rcnn": ("image", [3, 120, 160]),
    "tf_detector": ("input_tensor", [1, 48, 80, 3]),
    "zoo_rcnn_quirks": ("image", [3, 32, 48]),
}


def feed_of(name):
    key, shape = INPUTS[name]
    numbers = np.random.default_rng(0).random(shape, np.float32)
    return {key: (numbers * 255).astype(np.uint8) if name == "tf_detector" else numbers}


def simplify(name, pinned=True, **options):
    pins = dict([INPUTS[name]]) if pinned else None
    return onnxfold.simplify(FIXTURES / f"{name}.onnx", pins, **options)


@pytest.mark.parametrize("pinned", [True, False], ids=["pinned", "dynamic"])
@pytest.mark.parametrize(
    ("name", "target"),
    [
        *((name, "openvino") for name in INPUTS),
        *((name, "tract") for name in ("resnet50", "gru_constantfill", "gru_spotter")),
    ],
)
def test_the_result_runs_and_has_no_blocker(name, target, pinned, tmp_path):
    result = simplify(name, pinned, target=target)
    assert not result.report.blocked
    late_pins = {} if pinned else dict([INPUTS[name]])  # only tract needs them
    assert_runs_right(target, result.model, feed_of(name), tmp_path, late_pins)


@pytest.mark.parametrize(
    ("name", "op"), [("mask_rcnn", "If"), ("tf_detector", "Pad"), ("zoo_rcnn_quirks", "RoiAlign")]
)
def test_tract_stops_at_a_named_blocker_and_runs_the_cut(name, op, tmp_path):
    result = simplify(name, target="tract")
    with pytest.raises(Exception, match=op) as refusal:
        load("tract", result.model, tmp_path)
    assert any(f'"{each.node}"' in str(refusal.value) for each in result.report.blockers)
    cut = simplify(name, target="tract", outputs=result.report.cut)
    assert_runs_right("tract", cut.model, feed_of(name), tmp_path)


@pytest.mark.parametrize("target", ["tract", "openvino"])
@pytest.mark.parametrize("name", CASES)
def test_a_sure_blocker_is_real_and_a_clear_model_loads(name, target, tmp_path):
    model, rules = case(name, target)
    if rules:
        with pytest.raises(Exception, match=r"Fail|Translating|support|Building"):
            load(target, model, tmp_path)
    else:
        assert callable(load(target, model, tmp_path))


@pytest.mark.parametrize(
    ("target", "message"), [("tract", "Unimplemented"), ("openvino", "No conversion rule")]
)
def test_the_ops_listed_as_missing_are_missing(target, message, tmp_path):
    known = {schema.name: schema for schema in onnx.defs.get_all_schemas()}
    for op in sorted(known.keys() - target_named(target).ops.refused.keys()):
        domain, version = known[op].domain, known[op].since_version
        ends = [[onnx.helper.make_tensor_value_info(name, 1, [2, 2])] for name in "xy"]
        node = onnx.helper.make_node(op, ["x"], ["y"], domain=domain)
        opsets = [onnx.helper.make_opsetid(*pair) for pair in {"": 17, domain: version}.items()]
        graph = onnx.helper.make_graph([node], op, *ends)
        with pytest.raises(Exception, match=message):
            load(target, onnx.helper.make_model(graph, opset_imports=opsets), tmp_path)


def test_openvino_gets_an_empty_branch_right_once_it_is_simplified(tmp_path):
    feed = {"x": np.ones((2, 3), np.float32), "c": np.array(False)}
    assert_runs_right("openvino", onnxfold.simplify(empty_branch()).model, feed, tmp_path)
