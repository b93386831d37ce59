"""Small models for the tests of targets, and the tests that every runtime's limits get."""

import re

import numpy as np
import onnx
from helpers import checked, parse, random_feed, run

import onnxfold
from onnxfold._targets import target_named
from onnxfold._verify.judging.gaps import measure_in_target
from onnxfold._verify.judging.tolerances import Tolerance

INPUTS = {
    "x": "float[2,3,4]",
    "v": "float[4]",
    "signal": "float[1,4,5]",
    "image": "float[1,2,6,6]",
    "cube": "float[3,2,3,4]",
    "volume": "float[1,2,2,3,4]",
    "boxes": "float[1,5,4]",
    "scores": "float[1,1,5]",
    "ids": "int64[2,4]",
    "axis": "int64[1]",
    "pair": "int64[2]",
    "flag": "bool",
}
# A tuple is a shape, which is filled with random floats.
WEIGHTS = {
    "half": np.float32(0.5),
    "one": np.float32(1),
    "three": np.float32(3),
    "root": np.float32(2**0.5),
    "low": np.float32(-np.inf),
    "scale": (4,),
    "matrix": (4, 4),
    "table": (16, 4),
    "block": (2, 3, 4),
    "inward": (1, 6, 4),
    "looping": (1, 6, 2),
    "mask": np.array([True, False, True, True]),
    "zero": np.int64([0]),
    "first": np.int64([1]),
    "two": np.int64([2]),
    "nine": np.int64([9]),
    "pads": np.int64([0, 0, 0, 0, 0, 2]),
    "sizes": np.int64([1, 2, 9, 4]),
}


def model_of(nodes, opset=17, **weights):
    """Make a model that gives `y`, with the inputs and the weights above that the nodes name."""
    read = set(re.findall(r"\w+", re.sub(r"<[^<>]*>\(", "(", nodes)))
    inputs = ", ".join(f"{kind} {name}" for name, kind in INPUTS.items() if name in read)
    weights = {name: each for name, each in WEIGHTS.items() if name in read} | weights
    model = parse(f"({inputs}) => (float y) {{ {nodes} }}", opset, **weights)
    model.graph.output[0].ClearField("type")
    model = onnx.shape_inference.infer_shapes(model)
    for declared in model.graph.value_info:
        if declared.name == "y":
            model.graph.output[0].CopyFrom(declared)
    model.graph.ClearField("value_info")
    return model


def branching(otherwise, rank=2):
    shape = ",".join("?" * rank)
    return parse(f"""(float[2,3] x, bool c) => (float[?,?] y) <int64[1] one = {{1}}> {{
        y = If(c) <then_branch = t() => (float[?,?] a) {{ a = Relu(x) }},
                   else_branch = e() => (float[{shape}] b) {{ b = {otherwise} }}> }}""")


ERF = "d = Div(x, root)  e = Erf(d)"
POOL = "kernel_shape = [3, 3], strides = [2, 2]"
GRU = "s = GRU<hidden_size = 2{}>(x, inward, looping)  y = Squeeze(s, first)".format
SHORT_LSTM = model_of(
    "y, h, c = LSTM<hidden_size = 2>(x, w, r, b, lengths)",
    w=(1, 8, 4),
    r=(1, 8, 2),
    b=(1, 16),
    lengths=np.int32([1, 2, 1]),
)
TRILINEAR = model_of(
    'y = Resize<mode = "linear", coordinate_transformation_mode = "half_pixel">(volume, , , to)',
    to=np.int64([1, 2, 4, 6, 8]),
)
WRAP = model_of('y = Pad<mode = "wrap">(x, pads)', 19)
BRANCH_RANKS = branching("Unsqueeze(x, one)", 3)
BRANCH_SIZES = branching("Concat<axis = 0>(x, x)")
SCALAR_LIMITS = """(float[1,5,4] b, float[1,1,5] s) => (int64[?,3] y)
    <int64 most = {3}, float overlap = {0.5}> { y = NonMaxSuppression(b, s, most, overlap) }"""


def attempt(runtime, model, feed):
    onnx.save(model, path := runtime.folder / "model.onnx")
    return runtime.attempt(path, [feed], [each.name for each in model.graph.output], 120)


def runs_right(runtime, model, feed):
    stage, _, runs, _ = attempt(runtime, model, feed)
    pairs = zip(run(model, **feed), runs[0], strict=True) if runs else ()
    gaps = (measure_in_target(*pair, Tolerance(default=2e-4)) for pair in pairs)
    return stage == "ran" and all(gap.is_close for gap in gaps)


class LimitTests:
    """A subclass gives, for the id of each limit, a model or the nodes of one that breaks it."""

    target = None
    lowered = reported = None  # the cases that a lowering ends, and those that stay
    failing = None  # the ids whose cases are run in the real runtime, if not all
    elsewhere = ("sparse-initializer", "tensor-list-loop", "training-mode")  # have other tests

    @classmethod
    def ids(cls, kind):
        given = getattr(cls, kind)
        return [*cls.lowered, *cls.reported] if given is None else [*given]

    def model(self, limit):
        case = (self.lowered | self.reported)[limit]
        return model_of(case) if isinstance(case, str) else case

    def test_every_limit_has_a_case_that_shows_whether_it_is_lowered(self):
        limits = target_named(self.target).limits
        limits = [each for each in limits if each.id not in self.elsewhere]
        assert set(self.lowered) == {each.id for each in limits if each.lowered}
        assert set(self.reported) == {each.id for each in limits if not each.lowered}
        for limit in self.reported:
            report = onnxfold.simplify(self.model(limit), target=self.target, verify=False).report
            assert limit in {each.rule for each in report.blockers}

    def test_a_limit_is_named_and_lowered(self, lowered):
        model = self.model(lowered)
        assert lowered in {b.rule for b in onnxfold.inspect(model, target=self.target).blockers}
        report = checked(model, sizes=[(2,)], target=self.target).report
        assert lowered not in {each.rule for each in report.blockers}
        assert not report.blocked

    def test_the_runtime_fails_without_the_lowering(self, failing, runtimes):
        runtime, model = runtimes(self.target), self.model(failing)
        feed = random_feed(model, [2])
        assert not runs_right(runtime, model, feed)
        runtime.stop()  # that model may have corrupted its heap
        if failing in self.lowered:
            result = onnxfold.simplify(model, target=self.target, verify=False)
            assert runs_right(runtime, result.model, feed)
