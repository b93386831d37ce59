"""What the terminal says of a result."""

from command_line import command
from helpers import FIXTURES

QUIRKS = FIXTURES / "zoo_rcnn_quirks.onnx"


def test_the_summary_says_what_is_left_and_suggests_a_pin_for_zeros(tmp_path):
    out = command(QUIRKS, tmp_path / "out.onnx").out
    assert "Left dynamic by unpinned inputs" in out
    assert "Left dynamic by NonZero, NonMaxSuppression" in out
    assert "--input-shape image:3," in out
    pinned = command(QUIRKS, tmp_path / "out.onnx", "--input-shape", "image:3,32,48").out
    assert "unpinned" not in pinned
    assert "--input-shape" not in pinned


def test_the_summary_names_unknown_ops(tmp_path):
    out = command(FIXTURES / "cntk_custom.onnx", tmp_path / "out.onnx").out
    assert "Unknown ops, kept as they are: ProposalLayer, Combine." in out
