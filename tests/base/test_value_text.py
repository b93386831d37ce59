"""Values and test data as they are written on a command line."""

import math

import numpy as np
import pytest

from onnxfold._base.value_text import parse_test_data, parse_values


@pytest.mark.parametrize(
    ("text", "value"),
    [("True", True), ("-inf", -math.inf), ("1,2", [1, 2]), ("[[0.5],]", [[0.5]]), ("a", "a")],
)
def test_values(text, value):
    assert parse_values([f"x={text}"]) == {"x": value}


def test_a_name_ends_at_the_last_colon_whatever_files_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", 1)
    assert parse_test_data(["in:0:x.npy", "a:b.npz"]) == ["a:b.npz", {"in:0": 1}]
