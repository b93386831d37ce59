"""Results and tables against the real runtimes, which the `consumers` extra installs."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import onnx
import pytest
from command_line import command, write
from helpers import FIXTURES, parse, random_feed, run
from target_cases import CASES, case, empty_branch

import onnxfold
from onnxfold._base.options import Checks
from onnxfold._targets import target_named
from onnxfold._verify.trial import Runtime, disagreement
from tools.measure.__main__ import Bench
from tools.measure.exported import exported_cases


@pytest.fixture(scope="module")
def runtimes():
    """One process for each runtime serves all the tests."""
    with ExitStack() as stack:

        @cache
        def start(name):
            try:
                return stack.enter_context(Runtime(name))
            except onnxfold.OptionError as error:
                return error

        def runtime(name):
            if isinstance(start(name), Exception):
                pytest.skip(str(start(name)))
            return start(name)

        yield runtime


def attempt(runtime, model, feed):
    onnx.save(model, path := runtime.folder / "model.onnx")
    return runtime.attempt(path, [feed], [each.name for each in model.graph.output], 120)


def runs_right(runtime, model, feed):
    stage, _, runs = attempt(runtime, model, feed)
    pairs = zip(run(model, **feed), runs[0], strict=True) if runs else ()
    return stage == "ran" and not any(disagreement(*pair, Checks(rtol=2e-4)) for pair in pairs)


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
    return onnxfold.simplify(FIXTURES / f"{name}.onnx", pins, verify=False, **options)


@pytest.mark.parametrize(
    ("name", "target", "pinned"),
    [
        *((name, "openvino", True) for name in INPUTS),
        *((name, "openvino", False) for name in ("gru_constantfill", "tf_detector")),
        *((name, "tract", False) for name in ("resnet50", "gru_constantfill")),
        *(
            (name, target, True)
            for name in ("resnet50", "gru_spotter", "tf_detector")
            for target in ("tract", "mnn", "opencv")
        ),
        ("mask_rcnn", "mnn", True),
        ("zoo_rcnn_quirks", "tract", True),
        ("mask_rcnn", "opencv", True),
    ],
)
def test_the_result_runs_and_has_no_blocker(name, target, pinned, runtimes):
    runtime, result = runtimes(target), simplify(name, pinned, target=target)
    assert not result.report.blocked
    assert runs_right(runtime, result.model, feed_of(name))


def test_tract_stops_at_a_named_blocker_and_runs_the_cut(runtimes):
    model = parse("(float[3,2,2] x) => (float[3] y) { s = Sin(x)   y = Det(s) }")
    tract, feed = runtimes("tract"), random_feed(model, [])
    report = onnxfold.simplify(model, target="tract").report
    assert f'"{report.blockers[0].node}"' in attempt(tract, model, feed).message
    cut = onnxfold.simplify(model, target="tract", outputs=report.cut)
    assert runs_right(tract, cut.model, feed)


def test_tract_cannot_return_what_is_cast_to_int64(runtimes):
    model = parse("(float[3] x) => (int64[3] y) { y = Cast<to = 7>(x) }")
    (warning,) = onnxfold.inspect(model, target="tract").blockers
    assert warning.rule == "size-as-output"
    assert "TDim" in attempt(runtimes("tract"), model, random_feed(model, [])).message


@pytest.mark.parametrize("target", ["tract", "openvino"])
@pytest.mark.parametrize("name", CASES)
def test_a_sure_blocker_is_real_and_a_clear_model_loads(name, target, runtimes):
    model, rules = case(name, target)
    stage = attempt(runtimes(target), model, random_feed(model, [2])).stage
    assert (stage == "not loaded") == bool(rules)


@pytest.mark.parametrize("target", ["tract", "opencv"])
def test_what_a_table_is_sure_of_is_so(target, runtimes, tmp_path):
    bench, refused = Bench(runtimes(target), tmp_path / "log"), target_named(target).table.refused
    for each in exported_cases():
        is_legal = each.op in refused and refused[each.op].isdisjoint(each.traits)
        assert is_legal or not bench.passes(each), each.name


def test_openvino_gets_an_empty_branch_right_once_it_is_simplified(runtimes):
    feed = {"x": np.ones((2, 3), np.float32), "c": np.array(False)}
    assert runs_right(runtimes("openvino"), onnxfold.simplify(empty_branch()).model, feed)


IMAGE = "(float[1,4,5] x) => (float[?,?,?] y)"
MISCOMPUTED_BY_MNN = {
    "less-of-floats": "n = Sin(x)   c = Less(x, n)   y = Cast<to = 1>(c)",
    "nan-equals-itself": "r = Sqrt(x)   c = Equal(r, r)   y = Cast<to = 1>(c)",
    "one-element-first": "c = Conv(x, kernel)   t = Tanh(c)   y = Sub(one, t)",
    "rounding": "f = Floor(x)   h = Mul(f, half)   y = Round(h)",
    "slope-axis": "y = PRelu(x, slopes)",
    "missing-outputs": "s = LSTM<hidden_size = 1>(x, gates, loops)   y = Squeeze(s, first)",
    "default-attribute": "y = MaxPool<kernel_shape = [2]>(x)",
}
WEIGHTS = {"kernel": (4, 4, 1), "one": (1, 1, 1), "half": np.float32(0.5), "slopes": (5,)}
WEIGHTS |= {"gates": (1, 4, 5), "loops": (1, 4, 1), "first": np.int64([1])}


@pytest.mark.parametrize("rule", MISCOMPUTED_BY_MNN)
def test_what_mnn_gets_wrong_is_named_and_cured(rule, runtimes):
    model = parse(f"{IMAGE} {{ {MISCOMPUTED_BY_MNN[rule]} }}", **WEIGHTS)
    mnn, feed = runtimes("mnn"), random_feed(model, [])
    assert [each.rule for each in onnxfold.inspect(model, target="mnn").blockers] == [rule]
    assert not runs_right(mnn, model, feed)
    assert runs_right(mnn, onnxfold.simplify(model, target="mnn", verify=False).model, feed)


def test_trying_finds_the_node_that_is_silently_wrong(runtimes, tmp_path):
    runtimes("mnn")
    path = write(
        tmp_path / "m.onnx", parse(f"{IMAGE} {{ {MISCOMPUTED_BY_MNN['less-of-floats']} }}")
    )
    arguments = (path, tmp_path / "out.onnx", "--target", "mnn", "--try-target")
    ran = command(*arguments, "--skip", "swap-comparison")
    assert ran.code == 1
    assert "The first node whose values differ is Less 'c'" in " ".join(ran.err.split())
    assert (tmp_path / "out.onnx").exists()
    assert command(*arguments).code == 0


def test_trying_gives_the_message_of_a_runtime_that_refuses(runtimes):
    runtimes("tract")
    with pytest.raises(onnxfold.TargetError, match=r"not loaded.*Unimplemented\(Det\)") as caught:
        onnxfold.simplify(case("det", "tract")[0], target="tract", try_target=True)
    assert caught.value.result.report.trial.verdict == "fails"
