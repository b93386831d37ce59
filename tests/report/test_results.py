"""Saving reports, and their JSON."""

import json
from pathlib import Path

import pytest
from command_line import assert_refused, command, finished, python, write
from helpers import FIXTURES, parse

import onnxfold

STORED = Path(__file__).with_name("report_schema_1.json")
QUIRKS = FIXTURES / "zoo_rcnn_quirks.onnx"
_KEYED_BY_NAME = ("ops", "rewrites", "assumptions")


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def layout(item, path=""):
    """Each key's path, with the type of what it holds."""
    if isinstance(item, list):
        return {entry for each in item for entry in layout(each, f"{path}[]")}
    if isinstance(item, dict) and not path.endswith(_KEYED_BY_NAME):
        return {entry for key, each in item.items() for entry in layout(each, f"{path}.{key}")}
    return {(path, type(item).__name__)}


def test_a_report_keeps_every_key_of_schema_1(tmp_path):
    path = tmp_path / "report.json"
    blocked = ("--target", "tract", "--no-try-target", "--keep", "NonZero", "--lower", "NonZero")
    assert command(QUIRKS, tmp_path / "out.onnx", *blocked, "--report", path).code == 0
    stored, written = strict(STORED.read_text()), strict(path.read_text())
    assert stored["schema_version"] == written["schema_version"] == 1
    assert stored.keys() <= written.keys()
    assert layout(stored) <= layout(written)


def test_the_saved_json_is_the_dict(tmp_path):
    report = onnxfold.simplify(QUIRKS, target="tensorrt").report
    report.save(tmp_path / "report.JSON")
    saved = strict((tmp_path / "report.JSON").read_text())
    assert saved == report.to_dict()
    assert (saved["kind"], saved["after"]["nodes"]) == ("report", report.after.nodes)


def test_inspect_prints_only_json_and_keeps_its_exit_code():
    ran = command("inspect", QUIRKS, "--json", "--target", "tract")
    found = strict(ran.out)
    assert (ran.code, found["schema_version"], found["kind"]) == (1, 1, "inspection")
    assert [each["op"] for each in found["blockers"] if each["sure"]] == ["RoiAlign"]
    assert found["given"]["inputs"][0]["shape"] == [3, None, None]


def test_compare_writes_an_infinite_error_as_null(tmp_path):
    first, second = (
        write(tmp_path / f"{n}.onnx", parse(f"(float[2] x) => (float[?] y) {{ y = {op} }}"))
        for n, op in enumerate(["Relu(x)", "Concat<axis = 0>(x, x)"])
    )
    ran = command("compare", first, second, "--json")
    found = strict(ran.out)
    assert (ran.code, found["kind"], found["ops"]["Relu"]) == (1, "comparison", [1, 0])
    assert found["verification"]["outputs"] == [{"name": "y", "error": None, "agrees": False}]
    assert command("compare", first, first, "--json").code == 0


def test_a_report_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    path, out = write(tmp_path / "m.onnx"), tmp_path / "out.onnx"
    assert_refused(command(path, out, "--report", tmp_path / "report.txt"), ".json or .html")
    assert_refused(command(path, out, "--report", path / "report.json"), "report.json")
    assert not out.exists()
    with pytest.raises(onnxfold.OptionError, match=r"\.json or \.html"):
        onnxfold.simplify(path).report.save(tmp_path / "report.txt")


def test_a_plain_run_imports_neither_the_page_nor_the_rules(tmp_path):
    script = "import sys; from onnxfold._cli import run; run(sys.argv[1:]); print(*sys.modules)"
    loaded = finished(python("-c", script, write(tmp_path / "m.onnx"))).out.split()
    assert "onnxfold._analysis.regions" in loaded
    assert not {"onnxfold._report.page", "onnxfold._targets"} & set(loaded)
