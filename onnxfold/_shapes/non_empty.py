"""What follows from taking the input dimensions that reach a Reshape not to be 0.

A size that is cut from them, such as that of x[1:] or x[: n // 2], may be 0 all the same.
"""

import math

from .._dims import (
    Atom,
    Call,
    Dim,
    Expr,
    Source,
    Symbol,
    all_terms,
    bounds,
    divide_exactly,
    equal,
    source_of,
)
from .._graph import Node, Shape
from .._graph.op_kinds import POOLING_OPS

# The sizes that these give have no formula where runtimes disagree, but they cut nothing out.
_RESAMPLING_OPS = POOLING_OPS | {"ConvTranspose", "Resize", "Upsample"}


class NonEmptyData:
    """Proves sizes not to be 0, given that no input dimension is."""

    def __init__(self) -> None:
        self._nonzero: set[Atom] = set()  # on every run
        self._remembered: set[Shape] = set()
        self._regrouped: set[Dim] = set()  # sizes of reshaped data that was not empty

    def rules_out_zero(self, size: Dim, reshaped: Shape, remember: bool) -> bool:
        """Say whether `size` cannot be 0 if data of the shape `reshaped` has elements.

        `remember` keeps what that says of the inputs, which is right if the Reshape always runs.
        """
        if remember:
            self._remember(reshaped)
        for factor in self._nonzero_sizes(reshaped):
            if divide_exactly(factor, size) is not None:
                size = 1
            elif (quotient := divide_exactly(size, factor)) is not None:
                size = quotient
        return equal(size, 0) is False or self._has_positive_term(size)

    def carry_over(self, old: Shape, new: Shape) -> None:
        """Note that data of the shape `old` takes the shape `new` on every run."""
        self._remember(old)
        unproven = [size for size in new if isinstance(size, Expr) and size not in old]
        if unproven and source_of(old) <= Source.INPUT_SIZES:
            if all(self._least(size) > 0 for size in old):
                self._regrouped.update(unproven)

    def _remember(self, reshaped: Shape) -> None:
        if reshaped in self._remembered:
            return
        self._remembered.add(reshaped)
        for factor in self._nonzero_sizes(reshaped):
            if len(all_terms(factor)) == 1:
                self._nonzero.update(factor.atoms())

    def _has_positive_term(self, size: Dim) -> bool:
        """Say whether a sum such as `past + sequence` has a term that is known not to be 0."""
        terms = all_terms(size)
        if any(factor < 0 or any(atom.low < 0 for atom in atoms) for atoms, factor in terms):
            return False
        return any(all(a.low > 0 or a in self._nonzero for a in atoms) for atoms, _ in terms)

    def _nonzero_sizes(self, shape: Shape) -> list[Expr]:
        if source_of(shape) > Source.INPUT_SIZES or 0 in shape:
            return []
        return [size for size in shape if isinstance(size, Expr) and self._least(size) > 0]

    def _least(self, size: Dim) -> int:
        """Return a lower bound that holds if no input dimension is 0."""
        if isinstance(size, int):
            return size
        known = max(bounds(size)[0], 1) if size in self._regrouped else bounds(size)[0]
        if any(factor < 0 for _, factor in size.terms):
            return known
        if any(atom.low < 0 for atom in size.atoms()):
            return known
        terms = all_terms(size)
        return max(known, sum(f * math.prod(map(self._least_of, atoms)) for atoms, f in terms))

    def _least_of(self, atom: Atom) -> int:
        if atom.as_dim() in self._regrouped:
            return max(atom.low, 1)
        if isinstance(atom, Symbol):
            may_be_cut = isinstance(atom.origin, Node) and atom.origin.op not in _RESAMPLING_OPS
            return atom.low if may_be_cut else max(atom.low, 1)
        assert isinstance(atom, Call)
        if atom.function == "floordiv":
            dividend, divisor = atom.arguments
            least = self._least(dividend) // divisor if isinstance(divisor, int) else 0
        elif atom.function == "product":
            least = atom.low
        else:
            least = (max if atom.function == "max" else min)(map(self._least, atom.arguments))
        return max(least, atom.low)
