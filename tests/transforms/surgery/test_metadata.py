from command_line import command, write
from helpers import model_of, parse, unverified
from transforms.surgery.models import BRANCHES

import onnxfold


def annotated():
    model = parse(BRANCHES.replace("Relu(x)", "Mul(x, w)"), w=(2,))
    graph, model.doc_string = model.graph, "the licence"
    inner = graph.node[0].attribute[0].g.node[0]
    for each in (graph.node[0], inner, graph.input[0], graph.output[0], graph.initializer[0]):
        each.doc_string = "/home/someone" * 1000
        each.metadata_props.add(key="trace", value="/home/someone")
    return model


def test_metadata_goes_but_for_the_model_s_own():
    original = annotated()
    assert b"someone" in onnxfold.simplify(original).model.SerializeToString()
    model = onnxfold.simplify(original, strip_metadata=True).model
    assert b"someone" not in model.SerializeToString()
    assert (model.doc_string, original) == ("the licence", annotated())


def test_the_summary_hints_at_much_metadata(tmp_path):
    path = write(tmp_path / "m.onnx", annotated())
    assert "--strip-metadata" in command(path).out
    assert "--strip-metadata" not in command(path, "--strip-metadata").out


def test_metadata_stays_by_default():
    model = model_of("float x", "y = Neg(x)")
    model.graph.node[0].doc_string = "line 3"
    assert unverified(model).model.graph.node[0].doc_string == "line 3"
