"""The runs behind float16: the ranges of a model's values, and the error of a converted one."""

from .error import ErrorMeter, Reading
from .ranges import measure_peaks
from .search import sensitive_items

__all__ = ["ErrorMeter", "Reading", "measure_peaks", "sensitive_items"]
