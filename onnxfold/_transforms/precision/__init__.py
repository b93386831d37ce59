"""Float16: what must stay float32, where the Casts go, and the rewrite itself."""

from .casting import TO_FLOAT16, Converter, takes_float16
from .choice import Choice, choose, weights_by_type
from .hazards import Ranges
from .reasons import Reason
from .units import Unit

__all__ = [
    "TO_FLOAT16",
    "Choice",
    "Converter",
    "Ranges",
    "Reason",
    "Unit",
    "choose",
    "takes_float16",
    "weights_by_type",
]
