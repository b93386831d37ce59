"""Integer expressions with bounds. Knows nothing of ONNX."""

from .evaluation import evaluate, substitute
from .expr import (
    MAX_SIZE,
    Atom,
    Call,
    Dim,
    Expr,
    Source,
    Symbol,
    all_terms,
    arguments_of,
    bounds,
    complexity,
    polynomial,
    product,
    source_of,
    symbols_of,
    total,
)
from .functions import broadcast, ceildiv, divide_exactly, floordiv, maximum, minimum, truncdiv
from .order import at_most, equal, learn_at_least, less, nonnegative
