"""Inferring a model's facts, and holding them to the values that a run really gives."""

import numpy as np
from helpers import model_of

from onnxfold._dims import Symbol, bounds, evaluate, symbols_of
from onnxfold._graph import dtypes
from onnxfold._shapes import Propagator
from onnxfold._storage import StoredModel


def graph_of(inputs, body, opset=17):
    """Read a graph from text, with no facts but those of its constants."""
    return StoredModel(model_of(inputs, body, opset)).read().graph


def inferred(proto, **options):
    """The propagator, once it has been through the model. Inputs may be empty by default."""
    model = StoredModel(proto).read()
    propagator = Propagator(model, **{"allow_empty": True} | options)
    propagator.infer_graph(model.graph)
    return propagator


def assert_true_facts(propagator, feed, outputs):
    """No fact of an input or output is false. Returns how many sizes and elements were claimed."""
    assert propagator.contradiction is None
    graph, claims = propagator.model.graph, []
    for value in propagator.model.inputs:
        claims += _claims(value.fact, feed[value.name])
    given = len(claims)
    for value, actual in zip(graph.outputs, outputs, strict=True):
        claims += _claims(value.fact, actual)
    sizes, seen = {}, {}
    for dim, number in claims:
        if isinstance(getattr(dim, "atom", None), Symbol):
            sizes.setdefault(dim.atom, number)
    for dim, number in claims:
        low, high = bounds(dim)
        assert low <= number <= high, f"{dim} is {number}, not within {low} to {high}"
        assert seen.setdefault(dim, number) == number, f"{dim} is both {seen[dim]} and {number}"
        if symbols_of([dim]) <= sizes.keys():
            assert evaluate(dim, sizes) == number, f"{dim} is {number} for {sizes}"
    return len(claims) - given


def _claims(fact, actual):
    if fact.container is not None:
        kind = fact.container.WhichOneof("value")
        assert kind == "optional_type" or isinstance(actual, list | dict)
        return []
    if not isinstance(actual, np.ndarray | np.generic):
        assert not fact.dtype, f"{fact} is no tensor"
        return []
    assert fact.dtype in (dtypes.UNKNOWN, dtypes.from_numpy(actual.dtype))
    if fact.shape is None:
        return []
    assert fact.rank == actual.ndim, f"{fact} has the shape {actual.shape}"
    claims = list(zip(fact.shape, actual.shape, strict=True))
    if fact.known_elements is not None:
        claims += zip(fact.known_elements, actual.ravel().tolist(), strict=True)
    return claims
