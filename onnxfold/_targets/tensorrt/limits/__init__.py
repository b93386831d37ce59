"""What TensorRT and TensorRT-RTX refuse or misread, beyond what a table of ops can say.

Each module has two lists. `PARSER` was seen on TensorRT-RTX, and is also in the source of classic
TensorRT's parser or in its manual. `SEEN_ON_RTX` has only been seen there.
"""

from . import control_flow, misreadings, operators, sizes, types

_MODULES = (types, operators, misreadings, control_flow, sizes)
PARSER = tuple(limit for module in _MODULES for limit in module.PARSER)
SEEN_ON_RTX = tuple(limit for module in _MODULES for limit in module.SEEN_ON_RTX)
