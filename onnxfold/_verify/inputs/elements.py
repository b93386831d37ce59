"""Generating the elements of an input, by what the graph does with it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._graph import Array, Model, Tensor, dtypes
from ..running.coverage import ITERATIONS
from .categories import Categories
from .uses import Uses

MAX_PARAMETER_SIZE = 8  # elements, up to which an input is a parameter rather than data
_WORDS_IN_A_TEXT = 12
_UNKNOWN_WORDS = ("quick", "Fox", "")
_SPLITTERS = ("Tokenizer", "StringSplit")
_INTEGER_RANGES = ((2, 4), (0, 9), (-4, 4), (1, 1), (0, 1))


class Vocabulary(NamedTuple):
    words: Sequence[str]
    is_split: bool  # whether the model takes texts apart into words

    @classmethod
    def of(cls, model: Model) -> "Vocabulary":
        """Collect the strings in the model's own tables."""
        words: list[str] = []
        for node in model.graph.walk():
            for held in (*node.attributes.values(), *(value.tensor for value in node.inputs)):
                if isinstance(held, Tensor) and held.dtype == dtypes.STRING:
                    words += held.array().flat
                elif isinstance(held, tuple):
                    words += [item for item in held if isinstance(item, str)]
        is_split = any(node.op_type in _SPLITTERS for node in model.graph.walk())
        return cls([*words, *_UNKNOWN_WORDS], is_split)


class Filler:
    """Fills the inputs of one sample. Variants differ in kind, not only in their draws."""

    def __init__(self, variant: int, seed: int, steps: int, spread: float) -> None:
        """`steps` is the length of the model's sequences."""
        self._variant, self._steps, self._spread = variant, steps, spread
        self._random = np.random.default_rng(seed)

    def strings(self, shape: Sequence[int], vocabulary: Vocabulary) -> Array:
        count = _WORDS_IN_A_TEXT if vocabulary.is_split else 1
        picks = self._random.integers(len(vocabulary.words), size=(int(np.prod(shape)), count))
        texts = [" ".join(vocabulary.words[pick] for pick in row) for row in picks]
        return np.array(texts, object).reshape(shape)

    def numbers(self, dtype: int, shape: Sequence[int], uses: Uses, table: int | None) -> Array:
        """`table` is the size of the smallest table that they index."""
        if table is not None:
            numbers = self._with_special_numbers(self._random.integers(table, size=shape), uses)
            numbers = np.clip(numbers, 0, table - 1)
        elif uses.is_length:
            numbers = self._lengths(shape)
        elif uses.is_mask or dtype == dtypes.BOOL:
            numbers = self._mask(shape)
        elif dtype in dtypes.INTEGER_RANGES:
            numbers = self._with_special_numbers(self._integers(dtype, shape), uses)
        elif uses.range_unit:
            numbers = np.asarray(self._random.uniform(8, 32, shape) * uses.range_unit)
        else:
            numbers = self._with_special_numbers(self._floats(shape, uses), uses)
        return as_elements(numbers, dtype)

    def with_categories(self, elements: Array, columns: Mapping[int | None, Categories]) -> Array:
        """Put in categories that the encoders know. Some variants leave others among them."""
        for place, (known, is_closed) in columns.items():
            column = elements if place is None else elements[..., place]
            picks = np.array(known, object)[self._random.integers(len(known), size=column.shape)]
            share = 1 if is_closed or self._variant % 3 != 1 else 0.5
            column[...] = np.where(self._random.random(column.shape) < share, picks, column)
        return elements

    def _mask(self, shape: Sequence[int]) -> Array:
        """No row is all off, which would leave attention nothing to attend to."""
        if self._variant % 3 == 2:
            return np.ones(shape)
        mask = np.asarray(self._random.random(shape) < 0.7)
        if mask.ndim and mask.shape[-1] > 1:
            mask[..., 0] = True
            mask.flat[-1:] = False
        return mask

    def _lengths(self, shape: Sequence[int]) -> Array:
        lengths = np.asarray(self._random.integers(self._steps // 2, self._steps + 1, shape))
        lengths.flat[:1] = self._steps  # many models take the longest for the padded size
        return np.maximum(lengths, 1)

    def _integers(self, dtype: int, shape: Sequence[int]) -> Array:
        low, high = _INTEGER_RANGES[self._variant % len(_INTEGER_RANGES)]
        if dtypes.bits(dtype) == 8:
            low, high = dtypes.INTEGER_RANGES[dtype]
            # Images of even noise all look alike to a model, so some are dark and some bright.
            low, high = ((low, high), (low, low + 127), (high - 127, high))[self._variant % 3]
        elif np.prod(shape) == 1:  # it may count something
            low = max(low, 0) if self._variant else ITERATIONS
        return np.asarray(self._random.integers(low, high + 1, shape))

    def _floats(self, shape: Sequence[int], uses: Uses) -> Array:
        is_parameter = len(shape) < 2 and np.prod(shape) <= MAX_PARAMETER_SIZE
        if is_parameter and uses.is_truncated:
            return np.asarray(self._random.uniform(8, 32, shape))
        if is_parameter and uses.is_factor and self._variant % 3 < 2:
            return np.asarray(self._random.uniform(0.8, 1.2, shape))
        if self._variant % 3 == 1:
            return np.asarray(self._random.random(shape) * self._spread)
        width = 4 if self._variant % 3 else 1  # enough to reach the bends of activations
        return np.asarray(self._random.standard_normal(shape) * width * self._spread)

    def _with_special_numbers(self, numbers: Array, uses: Uses) -> Array:
        """Put half of the elements at, or beside, numbers that the model looks for."""
        if not uses.special_numbers:
            return numbers
        random, shape = self._random, np.shape(numbers)
        marks = random.choice(np.array(uses.special_numbers, float), shape)
        away = random.choice((-1, 0, 0, 1), shape)
        if np.asarray(numbers).dtype.kind == "f":
            away = away * random.random(shape) * np.maximum(np.abs(marks) / 4, 1)
        return np.where(random.random(shape) < 0.5, marks + away, numbers)


def as_elements(numbers: Array, dtype: int) -> Array:
    """Convert numbers to an input's type, except that bfloat16 is held in float32."""
    if dtype in dtypes.INTEGER_RANGES:
        low, high = dtypes.INTEGER_RANGES[dtype]
        numbers = np.clip(np.asarray(numbers, float), max(low, -(2**53)), min(high, 2**53))
    with np.errstate(all="ignore"):
        elements = np.asarray(numbers).astype(dtypes.to_numpy(dtype))
    return elements.astype(np.float32) if dtype == dtypes.BFLOAT16 else elements
