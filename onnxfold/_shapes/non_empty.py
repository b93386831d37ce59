"""What follows from taking the data of a Reshape to be non-empty."""

from .._dims import Atom, Call, Dim, Expr, Source, all_terms, divide_exactly, equal, source_of
from .._graph import Shape


class NonEmptyData:
    def __init__(self) -> None:
        self._nonzero: set[Atom] = set()

    def rules_out_zero(self, size: Dim, reshaped: Shape, remember: bool) -> bool:
        """Whether `size` cannot be 0 if data of the shape `reshaped` has elements.

        `remember` keeps what that says of the inputs, which is right if the Reshape always runs.
        """
        for factor in _nonzero_sizes(reshaped):
            if remember and len(all_terms(factor)) == 1:
                self._nonzero.update(factor.atoms())
            if divide_exactly(factor, size) is not None:
                size = 1
            elif (quotient := divide_exactly(size, factor)) is not None:
                size = quotient
        return equal(size, 0) is False or self._has_positive_term(size)

    def _has_positive_term(self, size: Dim) -> bool:
        """`past + sequence` is not 0 once an earlier Reshape took `sequence` not to be."""
        terms = all_terms(size)
        if any(factor < 0 or any(atom.low < 0 for atom in atoms) for atoms, factor in terms):
            return False
        return any(all(a.low > 0 or a in self._nonzero for a in atoms) for atoms, _ in terms)


def _nonzero_sizes(shape: Shape) -> list[Expr]:
    if source_of(shape) > Source.INPUT_SIZES or 0 in shape:
        return []
    return [dim for dim in shape if isinstance(dim, Expr) and not _is_cut_short(dim)]


def _is_cut_short(dim: Dim) -> bool:
    """Such as the length of x[1:], which is 0 for inputs that are by no means empty."""
    if isinstance(dim, int):
        return False
    calls = [atom for atom in dim.atoms() if isinstance(atom, Call)]
    return any(factor < 0 for _, factor in all_terms(dim)) or any(
        call.function == "max" or any(map(_is_cut_short, call.arguments)) for call in calls
    )
