"""The report as an HTML page."""

import sys
from html.parser import HTMLParser

from helpers import FIXTURES, parse

import onnxfold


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


def test_the_page_names_the_model_and_the_options_but_nothing_private(tmp_path):
    report = onnxfold.simplify(
        FIXTURES / "resnet50.onnx",
        {"image": [1, 3, 32, 32]},
        target_command=[sys.executable, "-c", "pass", "--token=secret"],
        save_target=tmp_path / "npu.toml",
        verify=False,
    ).report
    report.save(tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    for part in ("on resnet50.onnx", "image:1,3,32,32", "--no-verify", "--save-target npu.toml"):
        assert part in text
    for private in ("secret", str(tmp_path), str(FIXTURES)):
        assert private not in text + str(report.to_dict())
