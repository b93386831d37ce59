"""The shape rules of ai.onnx.ml, against onnxruntime."""

import numpy as np
import onnx
import pytest
from facts import assert_true_facts, inferred
from helpers import dims, parse, random_feed, run

import onnxfold
from onnxfold._shapes import SHAPE_RULES

STUMP = """nodes_treeids = [0], nodes_nodeids = [0], nodes_featureids = [0], nodes_values = [0.0],
    nodes_modes = ["LEAF"], nodes_truenodeids = [0], nodes_falsenodeids = [0]"""
LEAF = "{0}_treeids = [0], {0}_nodeids = [0], {0}_ids = [0], {0}_weights = [1.0]"
SVC = """kernel_type = "LINEAR", kernel_params = [1.0, 0.0, 1.0], classlabels_ints = [0, 1],
    vectors_per_class = [1, 1], support_vectors = [1.0, 2.0, 3.0, 4.0],
    coefficients = [1.0, -1.0], rho = [0.5]"""
CASES = [
    "y = Imputer<imputed_value_floats = [1.0], replaced_value_float = 0.0>(x)",
    "y = Binarizer(x)",
    "y = Scaler<scale = [2.0], offset = [1.0]>(x)",
    "y = Normalizer(x)",
    "y = OneHotEncoder<cats_int64s = [0, 1, 2]>(x)",
    "y = ArrayFeatureExtractor(x, picks)",
    "y = FeatureVectorizer<inputdimensions = [2, 3]>(x, x)",
    "y = LinearRegressor<coefficients = [1.0, 2.0, 3.0, 4.0], targets = 2>(x)",
    "y = SVMRegressor<coefficients = [1.0, 2.0], rho = [0.0], kernel_params = [1.0, 0.0, 1.0]>(x)",
    f"y = TreeEnsembleRegressor<{STUMP}, {LEAF.format('target')}, n_targets = 3>(x)",
    """y = TreeEnsemble<n_targets = 3, tree_roots = [0], nodes_featureids = [0],
        nodes_modes = uint8[1] {0}, nodes_splits = float[1] {0}, nodes_truenodeids = [0],
        nodes_falsenodeids = [1], nodes_trueleafs = [1], nodes_falseleafs = [1],
        leaf_targetids = [0, 1], leaf_weights = float[2] {1, 2}>(x)""",
    f"""y, z = TreeEnsembleClassifier<{STUMP}, {LEAF.format("class")},
        classlabels_strings = ["a", "b", "c"]>(x)""",
    """y, z = LinearClassifier<coefficients = [1.0, 2.0], intercepts = [0.0],
        classlabels_ints = [0, 1]>(x)""",
    """y, z = LinearClassifier<coefficients = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
        intercepts = [0.0, 0.0, 0.0], classlabels_strings = ["a", "b", "c"]>(x)""",
    f"y, z = SVMClassifier<{SVC}>(x)",
    f"y, z = SVMClassifier<{SVC}, prob_a = [1.0], prob_b = [0.0]>(x)",
]


def build(node, shape="N,2"):
    model = parse(f"(float[{shape}] x) => () {{ {node} }}", picks=np.int64([[1, 0, 1]]))
    (node,) = model.graph.node
    node.domain = "ai.onnx.ml"
    model.opset_import.add(domain=node.domain, version=5 if node.op_type == "TreeEnsemble" else 3)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output)
    return model


@pytest.mark.parametrize("node", CASES)
def test_every_size_is_derived_and_true(node):
    for shape in ("N,2",) if "Tree" in node else ("N,2", "2"):
        model = build(node, shape)
        facts, feed = inferred(model), random_feed(model, (5,))
        outputs = run(model, **feed)
        assert assert_true_facts(facts, feed, outputs) >= sum(each.ndim for each in outputs)
        assert all(v.fact.dtype and "?" not in repr(v.fact) for v in facts.model.graph.outputs)


def test_every_rule_has_a_case():
    met = {f"ai.onnx.ml::{build(case).graph.node[0].op_type}" for case in CASES}
    assert met == {op for op in SHAPE_RULES if op.startswith("ai.onnx.ml")}


def test_a_model_with_no_standard_opset_keeps_its_sizes():
    model = build("y = LinearRegressor<coefficients = [1.0, 2.0]>(x)")
    del model.opset_import[:-1]
    result = onnxfold.simplify(model)
    assert dims(result.model.graph.output[0]) == ["N", 1]
    assert result.report.verification.verdict == "verified"
