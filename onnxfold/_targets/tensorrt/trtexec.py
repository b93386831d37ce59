"""The flags that give trtexec an optimisation profile."""

from collections.abc import Callable, Mapping, Sequence

from ..._base.options import Feed
from ..._graph import Model, dtypes
from .limits.sizes import shape_inputs


def trtexec_flags(
    model: Model, shapes: Mapping[str, Sequence[int]], example: Callable[[], Feed]
) -> list[str]:
    """Spell a profile of one shape for each input, which the user then widens.

    An input that is a shape tensor gets its values from the example, or else a ? for each.
    """
    sizing = [v for v in shape_inputs(model) if v.fact.dtype in (dtypes.INT32, dtypes.INT64)]
    feed = example() if sizing else {}
    profile = {name: feed[name].shape if name in feed else shapes[name] for name in shapes}
    for value in sizing:
        unknown = ["?"] * (value.fact.size or 1)
        profile[value.name] = feed[value.name].ravel().tolist() if value.name in feed else unknown
    text = ",".join(
        (f"'{name}':" if ":" in name else f"{name}:") + "x".join(map(str, numbers))
        for name, numbers in profile.items()
    )
    return [f"--{bound}Shapes={text}" for bound in ("min", "opt", "max")] if profile else []
