import ast
from pathlib import Path

import pytest

import onnxfold

PACKAGE = Path(onnxfold.__file__).parent
# A module may import only those of later rows.
LAYERS = [
    ["__main__"],
    ["_cli"],
    ["compat", "rewrite", "_hook"],
    ["_driver"],
    ["_fit"],
    ["_analysis"],
    ["_verify"],
    ["_targets"],
    ["_transforms"],
    ["_rewrite"],
    ["_shapes", "_report"],
    ["_runtime", "_storage"],
    ["_graph"],
    ["_dims"],
    ["_base"],
]
DEPTH = {name: depth for depth, row in enumerate(LAYERS) for name in row}
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imports(module):
    """Each import as the parts of its absolute name."""
    for node in ast.walk(ast.parse((PACKAGE / module).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ["onnxfold", *module.parts][: -node.level] if node.level else []
            named = node.module.split(".") if node.module else []
            yield from ([*base, *named, alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", DEPTH)
def test_imports_point_down(layer):
    own = [module for module in MODULES if module.parts[0].removesuffix(".py") == layer]
    used = {parts[1] for module in own for parts in imports(module) if parts[0] == "onnxfold"}
    assert own
    assert not [other for other in used - {layer, "__version__"} if DEPTH[other] <= DEPTH[layer]]


def test_every_module_has_a_layer():
    assert {module.parts[0].removesuffix(".py") for module in MODULES} == {*DEPTH, "__init__"}


def test_only_the_runtime_imports_onnxruntime():
    importers = {m.parts[0] for m in MODULES for parts in imports(m) if parts[0] == "onnxruntime"}
    assert importers == {"_runtime"}
