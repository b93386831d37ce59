"""Reading and checking the test shapes and test data that the user gave."""

import zipfile
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._base.errors import OptionError, ShapeError
from ..._base.options import Feed, PathLike
from ..._base.suggestions import suggest
from ..._dims import Expr, Symbol
from ..._graph import Model, Value, dtypes
from ..._transforms.surgery.interface import resolve_pins
from ..._transforms.surgery.values import first_misfit


def sizes_from(shapes: Mapping[Value, Iterable[int | str | None]]) -> dict[Symbol, int]:
    """Give each symbol its size: the least, if it has several, so that indices fit all."""
    sizes: dict[Symbol, int] = {}
    for value, shape in shapes.items():
        for dim, size in zip(value.fact.shape or (), shape, strict=False):
            if not isinstance(size, int):
                continue
            if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
                sizes[dim.atom] = min(size, sizes.get(dim.atom, size))
            elif dim != size:
                raise ShapeError(
                    f"The test shape of '{value.name}' has {size} where the input, {value.fact}, "
                    f"has {dim}. Give a shape that fits it."
                )
    return sizes


def checked_feed(model: Model, data: Feed | PathLike) -> dict[str, Any]:
    feed = dict(data) if isinstance(data, Mapping) else _load_arrays(data)
    inputs = {value.name: value for value in model.inputs}
    for name, array in feed.items():
        if name not in inputs:
            raise OptionError(
                f"The test data holds '{name}', which is no input. "
                f"The inputs are: {suggest(name, inputs)}."
            )
        fact = inputs[name].fact
        if fact.container is not None:
            continue
        held_as = dtypes.FLOAT if fact.dtype == dtypes.BFLOAT16 else fact.dtype
        array, wanted = np.asarray(array), dtypes.to_numpy(held_as)
        if not np.can_cast(array.dtype, wanted, "same_kind"):
            raise OptionError(
                f"The test data for '{name}' is {array.dtype}, but the input is {fact}. "
                "Save it with the input's type."
            )
        feed[name] = array.astype(wanted)
        old = model.former_types.get(name, dtypes.UNKNOWN)
        if old in dtypes.INTEGER_RANGES and (misfit := first_misfit(feed[name], old)) is not None:
            raise OptionError(
                f"The test data for '{name}' holds {misfit:g}, which its old type, "
                f"{dtypes.name(old)}, cannot. Give numbers that the original takes."
            )
        sizes_from(resolve_pins(model, {name: array.shape}))
    return feed


def _load_arrays(path: PathLike) -> dict[str, Any]:
    advice = "Write it with numpy.savez(path, input_name=array)."
    try:
        loaded = np.load(path, allow_pickle=False)
        if not isinstance(loaded, Mapping):
            raise ValueError
        with loaded:  # type: ignore[attr-defined]
            return dict(loaded)
    except OSError as error:
        raise OptionError(f"Cannot read the test data {path}: {error.strerror}. {advice}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise OptionError(
            f"The test data {path} is no .npz file of plain arrays. {advice}"
        ) from None
