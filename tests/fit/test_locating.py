import onnx
from fit.stand_in import StandIn, fitted, follows, op_is
from helpers import model_of, ops, walk


def test_the_node_that_is_far_off_is_blamed_and_not_one_that_tips_by_a_level():
    model = model_of(
        "float[8,32] x", "i = Cast<to = 6>(x)  f = Cast<to = 1>(i)  c = Cos(f)  y = Sin(c)"
    )

    def runtime(path, inputs):
        outputs = StandIn(miscomputes=follows("Sin", "Cos"))(path, inputs)
        for array in (each for each in outputs.values() if each.dtype.kind == "i"):
            array.flat[0] += 1
        return outputs

    blockers = fitted(model, runtime, keep=["Cos", "Sin"]).report.blockers
    assert [each.op for each in blockers if each.sure] == ["Sin"]


def test_a_refusal_that_comes_only_of_cutting_is_no_fault():
    model = model_of("float[2,3] x", "i = Cast<to = 6>(x)  f = Cast<to = 1>(i)  y = Sin(f)")

    def runtime(path, inputs):
        if any(each.dtype.kind != "f" for each in inputs.values()):
            raise RuntimeError("inputs must be floats")
        return StandIn(miscomputes=op_is("Sin"))(path, inputs)

    assert [each.op for each in fitted(model, runtime).report.blockers if each.sure] == ["Sin"]


def test_a_node_that_fails_only_at_some_sizes_is_told_from_its_like(tmp_path):
    model = model_of("float[2,3] x, float[2,90] v", "y = Sin(x)  z = Sin(v)")

    def is_wide(node, graph):
        widths = {each.name: each.type.tensor_type.shape.dim[-1].dim_value for each in graph.input}
        return node.op_type == "Sin" and widths[node.input[0]] > 64

    result = fitted(model, StandIn(is_wide))
    assert [each.node for each in result.report.blockers if each.sure] == ["z"]
    assert "deny Sin shape@0=[2,90]" in result.report.trial.learnt
    (path,) = result.save_reproducers(tmp_path)
    assert ops(onnx.load(path)) == ["Sin"]


def test_a_node_inside_a_loop_is_found_and_lowered_there():
    body = """y = Loop(n, , x) <body = b(int64 i, bool c, float[2,3] v) => (bool d, float[2,3] w) {
        d = Identity(c)  h = HardSwish(v)  w = Cos(h) }>"""
    runtime = StandIn(lambda _, graph: any(each.op_type == "HardSwish" for each in walk(graph)))
    trial = fitted(model_of("float[2,3] x, int64 n", body), runtime).report.trial
    assert (trial.verdict, trial.learnt) == ("agrees", ("deny HardSwish",))


def test_a_level_that_tips_in_floats_is_not_blamed_either():
    model = model_of("float[8,32] x", "m = Mul(x, 9.0)  r = Round(m)  c = Cos(r)  y = Sin(c)")

    def runtime(path, inputs):
        outputs = StandIn(miscomputes=follows("Sin", "Cos"))(path, inputs)
        for array in (each for each in outputs.values() if (each == each.round()).all()):
            array.flat[0] += 1
        return outputs

    blockers = fitted(model, runtime, keep=["Cos", "Sin", "Round"]).report.blockers
    assert [each.op for each in blockers if each.sure] == ["Sin"]
