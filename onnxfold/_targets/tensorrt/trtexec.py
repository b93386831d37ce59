"""The flags that give trtexec an optimisation profile."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter

from ..._base.options import Feed
from ..._graph import Model, dtypes
from .limits.sizes import shape_inputs


def trtexec_flags(
    model: Model, profiles: Sequence[Mapping[str, Sequence[int]]], example: Callable[[], Feed]
) -> list[str]:
    """Spell a profile that spans these sets of input shapes, and is tuned for the first.

    An input that is a shape tensor gets its values from the example, or else a ? for each. The
    other shapes must fit those values, so then they are the example's too.
    """
    sizing = [v for v in shape_inputs(model) if v.fact.dtype in (dtypes.INT32, dtypes.INT64)]
    feed = example() if sizing else {}
    flags = []
    for bound, choose in (("min", min), ("opt", itemgetter(0)), ("max", max)):
        profile: dict[str, Sequence[object]] = {}
        for name in profiles[0]:
            shapes = [feed[name].shape] if name in feed else [each[name] for each in profiles]
            profile[name] = [choose(sizes) for sizes in zip(*shapes, strict=False)]
        for value in sizing:
            given = feed.get(value.name)
            unknown = ["?"] * (value.fact.size or 1)
            profile[value.name] = unknown if given is None else given.ravel().tolist()
        text = ",".join(
            (f"'{name}':" if ":" in name else f"{name}:") + "x".join(map(str, numbers))
            for name, numbers in profile.items()
        )
        flags += [f"--{bound}Shapes={text}"] if text else []
    return flags
