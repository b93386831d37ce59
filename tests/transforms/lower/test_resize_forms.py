import numpy as np
from cases import hit, miss
from helpers import graph

IMAGE = "float[1,1,4,4] x"
NONE = {"e": np.zeros(0, np.float32)}
LINEAR = 'mode = "linear"'
WITHIN = 'keep_aspect_ratio_policy = "not_larger"'


def having(attribute):
    return lambda node: attribute in node.attributes


def resize(attributes, dtype="float"):
    return f"({dtype}[n,2,4,6] x) => ({dtype}[?,?,?,?] y) {{ y = Resize<{attributes}>(x, , s) }}"


RESIZE_AXES = "(float[n,2,4,6] x) => (float[?,?,?,?] y) { y = Resize<axes = [3, -2]>(x, , s) }"


# fmt: off
CASES = [
    hit("resize-every-axis", "by scales",
        RESIZE_AXES, 18, {"s": np.float32([2, 1.5])}, illegal=having("axes")),
    hit("resize-every-axis", "by sizes",
        RESIZE_AXES.replace(", s)", ", , s)"), 18, {"s": [5, 7]}, illegal=having("axes")),
    miss("resize-every-axis", "the aspect ratio is kept",
        RESIZE_AXES.replace(", s)", ", , s)")
        .replace("<", '<keep_aspect_ratio_policy = "not_larger", '), 18, {"s": [5, 7]},
        illegal=having("axes")),

    hit("linear-resize-as-gathers", "a scale that leaves one size as it is",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, , [1,1,1.2,2])")),
    hit("linear-resize-as-gathers", "by sizes",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, , , [1,1,3,7])")),
    hit("linear-resize-as-gathers", "by sizes at opset 11",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, e, e, [1,1,3,7])"), 11, NONE),
    *(
        hit("linear-resize-as-gathers", coordinates,
            resize(f'mode = "linear", coordinate_transformation_mode = "{coordinates}"'), 19,
            {"s": np.float32([1, 1, 0.25, 2.5])})
        for coordinates in ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric",
            "asymmetric", "align_corners"]
    ),
    miss("linear-resize-as-gathers", "the scales leave every size as it is",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, , [1,1,1.2,1.2])")),
    miss("linear-resize-as-gathers", "opset 10",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, [1,1,2,2.0])"), 10),
    miss("linear-resize-as-gathers", "axes",
        graph(IMAGE, f"y = Resize<{LINEAR}, axes = [3,2]>(x, , [2,1.5])"), 18),
    miss("linear-resize-as-gathers", "the aspect ratio is kept",
        graph("float[4,6] x", f"y = Resize<{LINEAR}, {WITHIN}>(x, , , [5,9])"), 18),
    miss("linear-resize-as-gathers", "cubic",
        resize('mode = "cubic"'), 19, {"s": np.float32([1, 1, 0.5, 2])}),
    miss("linear-resize-as-gathers", "antialias",
        resize('mode = "linear", antialias = 1'), 19, {"s": np.float32([1, 1, 0.5, 2])}),
    miss("linear-resize-as-gathers", "bytes",
        resize('mode = "linear"', "uint8"), 19, {"s": np.float32([1, 1, 0.5, 2])}),
]
# fmt: on
