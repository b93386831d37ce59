"""The table of options, and the library's signatures that must agree with it."""

import inspect

import pytest

import onnxfold
from onnxfold._base.options import options_of


@pytest.mark.parametrize("function", ["simplify", "inspect", "compare"])
def test_the_library_takes_the_declared_options(function):
    parameters = dict(inspect.signature(getattr(onnxfold, function)).parameters)
    declared = {option.name: option for option in options_of(function)}
    assert parameters.keys() - {"model", "first", "second", "progress"} == declared.keys()
    for name, option in declared.items():
        read = option.kind.read
        assert read(parameters[name].default, name) == read(option.default, name)


@pytest.mark.parametrize(
    ("function", "callee"),
    [
        ("simplify", "api.simplify_model"),
        ("inspect", "inspection.inspect_model"),
        ("compare", "comparison.compare_models"),
    ],
)
def test_the_library_passes_each_keyword_on(function, callee, monkeypatch):
    given = {option.name: object() for option in options_of(function)}
    monkeypatch.setattr("onnxfold._driver.api.Options", dict)
    monkeypatch.setattr(f"onnxfold._driver.{callee}", lambda *arguments: arguments)
    models = ["a", "b"] if function == "compare" else ["a"]
    assert given in getattr(onnxfold, function)(*models, **given)
