"""Users' rules and other interfaces in the hook's settings, on a first run and on a second."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from command_line import assert_refused, command, contents, input_shapes, write
from helpers import model_of, ops

HEAD = "from onnxfold.rewrite import op, region, rewrite\n"
PLUGIN = HEAD + "@region(inputs='x', outputs='y')\ndef mine(b, x): return b.custom('npu', 'C', x)"


def settle(*flags):
    """Run twice. The first run must change the model, and the second leave it and say nothing."""
    assert command("hook", "models/m.onnx", *flags).code == 1
    before = contents(".")
    assert command("hook", "models/m.onnx", *flags) == (0, "", "")
    assert contents(".") == before
    return onnx.load("models/m.onnx")


def prepare(settings, rules="", inputs="float[N,3,H,W] x", text="y = Softmax(x)"):
    Path("onnxfold.toml").write_text(settings)
    Path("rules.py").write_text(rules)
    write("models/m.onnx", model_of(inputs, text))


@pytest.mark.parametrize("shape", ["1,3,6,8", "1,6,8,3"])
def test_types_and_layouts_are_changed_once(shape):
    prepare(f"""input-shapes = "x:{shape}"\nrename = {{ x = "image" }}\nchannels-last = ["x", "y"]
        input-types = {{ x = "uint8" }}\noutput-types = "y:float16"\nfloat32 = true""")
    settle()
    assert input_shapes("models/m.onnx") == {"image": [1, 6, 8, 3]}


def test_an_output_type_alone_is_a_change():
    prepare('output-types = { y = "int32" }', inputs="int16[4] x", text="y = Cast<to = 7>(x)")
    assert settle().graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.INT32


def test_float64_is_replaced_only_on_real_data():
    prepare("float32 = true", inputs="double[4] x")
    assert_refused(command("hook", "models/m.onnx"), "Float32 would replace its weights for good")
    np.savez("data.npz", x=np.arange(4.0))
    Path("onnxfold.toml").write_text('float32 = true\ntest-data = "data.npz"')
    settle()


def test_the_settings_cannot_run_a_file_unasked():
    prepare('rules = "rules.py"', "open('ran', 'w').close()")
    assert_refused(command("hook", "models/m.onnx", "--check"), "rules.py", "--allow-rules")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("settings", "flags"),
    [('rules = "rules.py"', ["--allow-rules"]), ("", ["--rules", "rules.py"])],
)
def test_a_rule_is_applied_once(settings, flags):
    prepare(settings, PLUGIN, "float[2,3] x")
    assert ops(settle(*flags)) == ["C"]


@pytest.mark.parametrize("pattern", ["op.Softmax(x)", "op.Softmax(x, axis=-1)"])
def test_a_rule_that_changes_only_an_attribute_is_applied_once(pattern):
    rule = f"{HEAD}@rewrite(lambda x: {pattern})\ndef mine(b, x): return b.Softmax(x, axis=3)"
    prepare('rules = ["rules.py"]', rule, text="y = Softmax<axis = -1>(x)")
    assert settle("--allow-rules").graph.node[0].attribute[0].i == 3
