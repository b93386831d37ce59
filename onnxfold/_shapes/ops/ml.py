"""The ops of ai.onnx.ml, which scikit-learn's and the tree libraries' converters write."""

from ..._dims import Dim, product
from ..._graph import Fact, Node, Unknown, dtypes, integers
from ..context import Context, foreign_rule
from .elementwise import like_first_input

_ML = "ai.onnx.ml"


def _rows(node: Node) -> Dim:
    """Count the samples. A vector is one sample."""
    data = node.inputs[0].fact
    if data.rank not in (1, 2):
        raise Unknown
    return data.dims[0] if data.rank == 2 else 1


def _table(node: Node, columns: Dim) -> Fact:
    return Fact(dtypes.FLOAT, (_rows(node), columns))


def _length(node: Node, *names: str) -> int:
    """Return the length of whichever of these lists the node has."""
    lists = (node.attribute(name) for name in names)
    return sum(len(each) for each in lists if isinstance(each, tuple))


foreign_rule(_ML, "Imputer", "Binarizer")(like_first_input)


@foreign_rule(_ML, "Scaler", "Normalizer")
def as_floats(node: Node, context: Context) -> Fact:
    return Fact(dtypes.FLOAT, node.inputs[0].fact.shape)


@foreign_rule(_ML, "OneHotEncoder")
def one_hot_encoder(node: Node, context: Context) -> Fact:
    categories = _length(node, "cats_strings", "cats_int64s")
    return Fact(dtypes.FLOAT, (*node.inputs[0].fact.dims, categories))


@foreign_rule(_ML, "ArrayFeatureExtractor")
def feature_extractor(node: Node, context: Context) -> Fact:
    data, indices = (value.fact for value in node.inputs)
    rows = data.dims[:-1] or (1,)
    return data.with_shape((*rows, context.size(product(indices.dims))))


@foreign_rule(_ML, "FeatureVectorizer")
def feature_vectorizer(node: Node, context: Context) -> Fact:
    return _table(node, context.size(sum(integers(node.attribute("inputdimensions")))))


@foreign_rule(_ML, "LinearRegressor")
def linear_regressor(node: Node, context: Context) -> Fact:
    return _table(node, context.size(*integers((node.attribute("targets", 1),))))


@foreign_rule(_ML, "SVMRegressor")
def svm_regressor(node: Node, context: Context) -> Fact:
    return _table(node, 1)


@foreign_rule(_ML, "TreeEnsembleRegressor", "TreeEnsemble")
def tree_regressor(node: Node, context: Context) -> Fact:
    dtype = node.inputs[0].fact.dtype if node.op_type == "TreeEnsemble" else dtypes.FLOAT
    targets = context.size(*integers((node.attribute("n_targets"),)))
    return Fact(dtype, (_rows(node), targets))


@foreign_rule(_ML, "LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier")
def classifier(node: Node, context: Context) -> list[Fact]:
    dtype = dtypes.STRING if _length(node, "classlabels_strings") else dtypes.INT64
    scores = _score_count(node) or context.function_of(("scores", node))
    return [Fact(dtype, (_rows(node),)), _table(node, scores)]


def _score_count(node: Node) -> int | None:
    classes = _length(node, "classlabels_strings", "classlabels_ints", "classlabels_int64s")
    if node.op_type == "LinearClassifier":
        planes = _length(node, "intercepts")
        return 2 if (planes, classes) == (1, 2) else planes
    votes_in_pairs = _length(node, "vectors_per_class") and not _length(node, "prob_a")
    if votes_in_pairs and classes > 2:
        return None  # the specification gives a score for each class, and runtimes for each pair
    return classes
