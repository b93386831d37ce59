"""The runs behind float16: the ranges of a model's values, and the error of a converted one."""

from .error import ErrorMeter, Reading
from .extremes import Extremes
from .ranges import measure_ranges
from .search import sensitive_items

__all__ = ["ErrorMeter", "Extremes", "Reading", "measure_ranges", "sensitive_items"]
