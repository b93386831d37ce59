"""Why a node stays float32."""

from enum import Enum


class Reason(Enum):
    KEPT = "It is kept, or reads an initializer that is kept or overridable."
    NO_KERNEL = "It has no float16 form in this opset, or none that runtimes share."
    TARGET = "The target does not take it in float16."
    QUANTIZED = "It belongs to a quantised layer, which a Cast would break up."
    OVERFLOW = "Its numbers are too large for float16, or too near its limit."
    UNDERFLOW = "Its numbers are too small for float16, or must not be rounded to 0."
    SIZE_OR_INDEX = "It works on sizes, indices or positions, which float16 rounds from 2,049 on."
    GROWTH = "It works on exponentials, sums of squares or sums over a dynamic size."
    NOT_REACHED = "No input reached it, so its range is unknown. Give test data that does."
    SHARED_WEIGHT = "It shares a weight with a node that stays float32."
    ACCURACY = "In float16 it moves the outputs too far. A looser --rtol or --atol converts more."
    FEWER_CASTS = "Converting it would only add Casts."
    MIXED_ALREADY = "The model has float16 layers already, so what is float32 is taken to be meant."

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")
