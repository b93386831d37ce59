import pytest
from helpers import checked, model_of, parse
from transforms.convert.models import converted

import onnxfold

OF_AN_IMAGE = "(float[1,2,6,6] x) => (float[?,?,?,?] y) {{ y = {} }}"


def test_the_ir_version_holds_the_content():
    assert converted(OF_AN_IMAGE.format("Add(x, w)"), 17, 7, {"w": (6,)}).ir_version == 4
    model = parse("(int4[2] x) => (float[2] y) { y = vendor.Op(x) }", 17)
    assert onnxfold.simplify(model, opset=13, verify=False).model.ir_version == 10


@pytest.mark.parametrize(
    ("version", "message"), [(8, "opset 21 came with version 10.*--opset 18"), (99, "Choose 10 to")]
)
def test_an_ir_version_that_cannot_be(version, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(parse(OF_AN_IMAGE.format("Relu(x)"), 21), ir_version=version)


@pytest.mark.parametrize(
    ("options", "version"),
    [({}, 10), ({"opset": 7}, 3), ({"opset": 13}, 7), ({"opset": 17}, 8), ({"ir_version": 9}, 9)],
)
def test_the_ir_version(options, version):
    assert checked(parse(OF_AN_IMAGE.format("Relu(x)"), 17), **options).model.ir_version == version


@pytest.mark.parametrize(
    ("inputs", "version"),
    [("seq(float[2]) x", 7), ("optional(float[2]) x", 8), ("seq(int4[2]) x", 10)],
)
def test_the_ir_version_holds_what_is_in_a_container(inputs, version):
    model = parse(f"({inputs}) => (float[2] y) {{ y = vendor.Op(x) }}", 14)
    assert onnxfold.simplify(model, opset=13, verify=False).model.ir_version == version


@pytest.mark.parametrize(
    ("header", "call", "version"),
    [("> F", "F", 8), ("> F <a: int = 1>", "F", 9), (', overload: "o"> F', "F:o", 10)],
)
def test_the_ir_version_holds_a_function(header, call, version):
    text = f"""(float[2] x) => (float[2] y) {{ y = local.{call}(x) }}
        <domain: "local", opset_import: ["": 13]{header} (p) => (q) {{ q = Neg(p) }}"""
    result = onnxfold.simplify(parse(text, 14), opset=13, skip=["inline-functions"], verify=False)
    assert result.model.ir_version == version


X, IMAGE = "float[2,4] x", "float[1,1,4,4] x"


def test_ir_version_3_has_no_weights_but_inputs():
    plain, weighted = (model_of(X, body, 8) for body in ("y = Neg(x)", "y = Add(x, [2.0])"))
    assert checked(plain, ir_version=3).model.ir_version == 3
    with pytest.raises(onnxfold.OptionError, match="initializers that are not inputs"):
        onnxfold.simplify(weighted, ir_version=3)


def test_a_refused_ir_version_names_the_opset_that_would_do():
    with pytest.raises(onnxfold.OptionError, match=r"since opset 17 came .* --opset 14"):
        onnxfold.simplify(model_of(X, "y = Neg(x)"), ir_version=7)
