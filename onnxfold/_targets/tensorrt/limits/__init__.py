"""What TensorRT and TensorRT-RTX refuse or misread, beyond what a table of ops can say.

The limits in `PARSER` were seen on TensorRT-RTX, and are also in the source of classic TensorRT's
parser or in its manual. Those in `SEEN_ON_RTX` have only been seen there.
"""

from . import control_flow, misreadings, operators, sizes, types

PARSER = types.PARSER + operators.PARSER + misreadings.PARSER + control_flow.PARSER + sizes.PARSER
SEEN_ON_RTX = types.SEEN_ON_RTX + operators.SEEN_ON_RTX + sizes.SEEN_ON_RTX
MISREADINGS = frozenset(
    {each.id for each in (*misreadings.PARSER, *misreadings.GRID_MODES)}
    | {"activation-parameters", "recurrent-layout", "same-name"}
)
