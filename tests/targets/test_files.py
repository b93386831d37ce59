"""Target files, and what they make of a model."""

from pathlib import Path

import pytest
from command_line import assert_refused, command, write
from helpers import model_of, ops, unverified

import onnxfold
from onnxfold._targets.files import read_target_file, write_target_file

FORMAT_1 = """\
format = 1
name = "my \\"npu\\""
base = "tract"
opset = 13
ir-version = 7
ops = ["Conv", "Pad", "vendor::Odd"]

[deny]
types = ["float64"]
ranks = [6]
ops = ["Pow", "Pad mode=wrap negative@1 rank@0=5", "Conv !pads inputs=2 shape@0=[1,3] after=Pad"]

[allow]
ops = ["Det float32@0"]
"""
GATE = model_of("float[2,3] x", "h = HardSwish(x)  y = Softsign(h)")


@pytest.fixture
def target(tmp_path):
    def written(text):
        (path := tmp_path / "npu.toml").write_text(text, "utf-8")
        return path

    return written


def test_a_file_of_format_1_is_read_and_written_without_loss(target, tmp_path):
    found = read_target_file(target("\ufeff" + FORMAT_1))
    assert (found.name, found.opset, found.denied_ranks) == ('my "npu"', 13, {6})
    write_target_file(tmp_path / "again.toml", found, "two\nlines")
    assert read_target_file(tmp_path / "again.toml") == found


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ('ops = ["Matmul"]', ["'Matmul'", "'MatMul'"]),
        ("ir_version = 7", ["'ir-version'"]),
        ('base = "opencv-4"', ["'opencv4'"]),
        ('command = "true"', ["'command' is unknown"]),
        ("format = 2\nnovelty = 1", ["Upgrade onnxfold"]),
        ('opset = "13"', ["whole number"]),
        ("opset = 3", ["7 or more"]),
        ('ops = "Conv"', ["list of names"]),
        ("name = 1", ["text in quotes"]),
        ('deny = ["Pow"]', ["Make it a table"]),
        ("deny.rank = [5]", ["'ranks'"]),
        ("deny.ranks = [true]", ["list of numbers"]),
        ('deny.types = ["flaot16"]', ["'float16'"]),
        ('deny.ops = ["Conv dilation"]', ["'dilations'"]),
        ('deny.ops = ["Mul after=Sigmod"]', ["'Sigmoid'"]),
        ('deny.ops = [""]', ["op '' is unknown"]),
        ("ops = [", ["not valid TOML"]),
    ],
)
def test_a_mistake_is_named_with_its_fix(text, parts, target):
    assert_refused(command("none.onnx", "--target", target(text)), "npu.toml", *parts)


def test_a_list_of_ops_is_kept_to_and_the_rest_is_a_blocker(target):
    path = target('opset = 13\nops = ["Add", "Mul", "Clip", "Div"]')
    report = unverified(GATE, target=path).report
    assert (report.target, report.after.opset) == ("npu", 13)
    assert [each.op for each in report.blockers if each.sure] == ["Softsign"]
    given = onnxfold.inspect(GATE, target=path).blockers
    assert [each.node for each in given if each.simplifying_cures][-1] == "h"


def test_an_ir_version_bounds_the_opset_too(target):
    result = unverified(GATE, target=target("ir-version = 6")).model
    assert (result.ir_version, result.opset_import[0].version) == (6, 11)


def test_a_base_alone_changes_nothing(target):
    model = model_of("float[1,2,5] x", "m = Mish(x)  y = Pow(m, 3.0)", 18)
    assert (
        unverified(model, target=target('base = "ncnn"')).model
        == unverified(model, target="ncnn").model
    )


def test_a_denied_type_is_lowered_up_to_the_interface(target):
    report = unverified(
        model_of("float16[2] x", "y = Sin(x)"), target=target('deny.types = ["float16"]')
    ).report
    assert [each.op for each in report.blockers] == ["Cast", "Cast"]


def test_a_denied_rank_is_lowered_between_its_views(target):
    body = (
        "r = Reshape(x, [2,3,2,2,2])  t = Transpose<perm = [0,1,4,3,2]>(r)  y = Reshape(t, [6,8])"
    )
    model = model_of("float[6,8] x", body)
    assert onnxfold.inspect(model, target=target("deny.ranks = [5]")).blocked
    assert not unverified(model, target=target("deny.ranks = [5]")).report.blocked


def test_lower_takes_only_the_named_op_and_warns_of_what_stays(tmp_path):
    result = unverified(GATE, lower="HardSwish")
    assert (ops(result.model), result.report.target) == (["HardSigmoid", "Mul", "Softsign"], None)
    path = write(tmp_path / "m.onnx", model_of("float[4,4] x", "y = Det(x)"))
    assert "No lowering of Det" in command(path, "--lower", "Relu", "Det").err
    assert_refused(command(path, "--lower", "det"), "'Det'")


def test_saving_replaces_nothing_but_a_target(target):
    path = target("[project]\nname = 'mine'")
    with pytest.raises(onnxfold.OutputError, match="something other than a target"):
        unverified(GATE, save_target=path)
    assert "mine" in path.read_text()
    unverified(GATE, target=target("opset = 15"), lower="Elu", save_target=path)
    assert (read_target_file(path).opset, "Elu" in path.read_text()) == (15, True)


def test_the_hook_finds_a_file_beside_its_settings(target, tmp_path):
    target('deny.ops = ["HardSwish"]')
    Path(tmp_path, "onnxfold.toml").write_text('target = "npu.toml"')
    path = write(tmp_path / "m.onnx", GATE)
    assert [command("hook", path).code for _ in range(2)] == [1, 0]
    assert "HardSwish" not in onnxfold.inspect(path).given.ops
