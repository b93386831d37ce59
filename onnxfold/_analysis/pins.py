"""Example sizes for dynamic inputs, and the flags that spell them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from .._dims import evaluate, symbols_of
from .._graph import Model
from .._shapes import Propagator
from .._verify.inputs.forecast import Sizes
from .._verify.inputs.sizes import Sizer

Pins: TypeAlias = Mapping[str, Sequence[int]]

_USUAL_LIMIT = 224


def example_pins(model: Model, facts: Propagator) -> Iterator[Pins]:
    """Yield shapes for the dynamic inputs of known rank, first those that people would try."""
    dynamic = [v for v in model.inputs if v.fact.shape and v.fact.static_shape is None]
    if not dynamic:
        return

    leading = symbols_of(value.fact.dims[0] for value in dynamic if value.fact.rank > 1)

    def oddness(sizes: Sizes) -> tuple[bool, bool, bool, int]:
        largest = max(sizes.values())
        batched = any(sizes[symbol] > 1 for symbol in leading)
        return 0 in sizes.values(), batched, largest > _USUAL_LIMIT, abs(_USUAL_LIMIT - largest)

    for sizes in sorted(Sizer(model, facts.context.matches).customary({}), key=oddness):
        yield {value.name: [evaluate(dim, sizes) for dim in value.fact.dims] for value in dynamic}


def pin_flags(pins: Pins) -> tuple[str, ...]:
    """Spell one flag for each input, since a name may hold any separator."""
    words = []
    for name, shape in pins.items():
        words += ["--input-shape", f"{name}:{','.join(map(str, shape))}"]
    return tuple(words)
