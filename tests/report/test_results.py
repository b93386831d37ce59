"""Reports as JSON and as a page, and the summary in the terminal."""

import json
from html.parser import HTMLParser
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


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_a_report_keeps_every_key_of_schema_1(tmp_path):
    path = tmp_path / "report.json"
    assert command(QUIRKS, tmp_path / "out.onnx", "--target", "tract", "--report", path).code == 0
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


def test_the_page_tells_the_whole_story_and_stays_small(tmp_path):
    report = onnxfold.simplify(FIXTURES / "mask_rcnn.onnx", target="tensorrt").report
    report.save(tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert f"{report.before.nodes:,} → {report.after.nodes:,}" in text
    told = [region.origins[0] for region in report.regions]
    told += [*report.assumptions.values(), *(each.reason for each in report.blockers)]
    for part in (*told, *report.cut, *report.trtexec_flags, report.verification.reason):
        assert part in text
    assert (tmp_path / "report.html").stat().st_size < 100_000


def test_names_in_the_page_are_text_and_nothing_is_fetched(tmp_path):
    name = '"><script>x</script><img src=x>&amp;'
    model = parse("(float[N] x) => (float[?] y) { y = vendor.Odd(x) }")
    graph, node = model.graph, model.graph.node[0]
    node.name = node.op_type = node.output[0] = graph.output[0].name = name
    node.input[0] = graph.input[0].name = f"in{name}"
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    onnxfold.simplify(model, target="tensorrt").report.save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert name in page.text
    assert not page.tags & {"script", "img", "link", "iframe", "a"}
    assert not page.attributes & {"src", "href"}
    assert "url(" not in page.text


def test_a_model_with_no_nodes_has_a_page(tmp_path):
    report = onnxfold.simplify(parse("(float[2] x) => (float[2] x) {}")).report
    report.save(tmp_path / "report.html")
    assert "Every shape in the result is static." in Page(tmp_path / "report.html").text


def test_a_report_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    path, out = write(tmp_path / "m.onnx"), tmp_path / "out.onnx"
    assert_refused(command(path, out, "--report", tmp_path / "report.txt"), ".json or .html")
    assert_refused(command(path, out, "--report", path / "report.json"), "report.json")
    assert not out.exists()
    with pytest.raises(onnxfold.OptionError, match=r"\.json or \.html"):
        onnxfold.simplify(path).report.save(tmp_path / "report.txt")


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


def test_a_plain_run_imports_neither_the_page_nor_the_rules(tmp_path):
    script = "import sys; from onnxfold._cli import run; run(sys.argv[1:]); print(*sys.modules)"
    loaded = finished(python("-c", script, write(tmp_path / "m.onnx"))).out.split()
    assert "onnxfold._analysis.regions" in loaded
    assert not {"onnxfold._report.page", "onnxfold._targets"} & set(loaded)
