"""Patterns for names and for paths."""

import pytest

from onnxfold._base.wildcards import matches_path, matching


@pytest.mark.parametrize(
    ("glob", "hit", "miss"),
    [
        ("m.onnx", "a/b/m.onnx", "am.onnx"),
        ("/m.onnx", "m.onnx", "a/m.onnx"),
        ("./a/*.onnx", "a/m.onnx", "a/b/m.onnx"),
        ("a/**/*.onnx", "a/m.onnx", "b/a/m.onnx"),
        ("a/**", "a/b/m.onnx", "ab/m.onnx"),
        ("vendor/", "a/vendor/b/m.onnx", "vendors/m.onnx"),
        (r"a\m?.onnx", "a/m1.onnx", "a/m12.onnx"),
        ("v[1-3].onnx", "v2.onnx", "v4.onnx"),
        ("v[!1].onnx", "v2.onnx", "v1.onnx"),
        ("m[fp16].onnx", "a/m[fp16].onnx", "m.onnx"),
        ("m[fp-16].onnx", "a/m[fp-16].onnx", "mf.onnx"),
        ("m (1)+.onnx", "m (1)+.onnx", "m 1.onnx"),
    ],
)
def test_paths(glob, hit, miss):
    assert matches_path(glob, hit)
    assert not matches_path(glob, miss)


@pytest.mark.parametrize(
    ("pattern", "hit", "miss"),
    [
        ("/encoder/*", "/encoder/layer.0/Add", "/decoder/encoder/Add"),
        ("past.?", "past.1", "past_1"),
        ("blk[0]/*", "blk[0]/id", "blk0/id"),
        ("a*", "a*", "ab"),
    ],
)
def test_names(pattern, hit, miss):
    assert matching(pattern, [hit, miss]) == [hit]
