import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import at_input, fed, image


def having(attribute):
    return lambda node: attribute in node.attributes


RESIZE_AXES = "(float[n,2,4,6] x) => (float[?,?,?,?] y) { y = Resize<axes = [3, -2]>(x, , s) }"
IMAGE = "float[1,1,4,4] x"
LINEAR = 'mode = "linear"'
NONE = {"e": np.zeros(0, np.float32)}


def resize(attributes, dtype="float"):
    return f"({dtype}[n,2,4,6] x) => ({dtype}[?,?,?,?] y) {{ y = Resize<{attributes}>(x, , s) }}"


WITHIN = 'keep_aspect_ratio_policy = "not_larger"'


def resized_by(attributes, *numbers, x="float[N,2,7,6]"):
    """Floats are scales, and integers sizes."""
    k = np.array(numbers, np.float32 if isinstance(numbers[-1], float) else np.int64)
    operands = "none, k" if k.dtype.kind == "f" else "none, none, k"
    text = image(f"y = Resize<{attributes}>(x, {operands})", x, f"{x.partition('[')[0]}[?,?,?,?] y")
    return {"text": text, "weights": {"k": k, "none": np.zeros(0, np.float32)}}


def is_unusual(node):
    return node.attribute("coordinate_transformation_mode", "half_pixel") != "half_pixel"


TENSORFLOW = 'coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "%s"'
SYMMETRIC = 'mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"'
COORDINATES = "coordinate_transformation_mode"


def is_early(node):
    return node.op == "Resize" and node.inputs[2].constant.array()[1] != 1


def cropping_resize():
    case = resized_by('coordinate_transformation_mode = "tf_crop_and_resize"', 1, 2, 3, 1.0)
    case["text"] = case["text"].replace("none", "region")
    case["weights"]["region"] = np.float32([0, 0, 0.2, 0, 1, 1, 0.9, 1])
    return case


CROP = f'{COORDINATES} = "tf_crop_and_resize", extrapolation_value = 7.5'
X = "float[2,4] x"


def stretched(mode, coordinates, operands, x="float[N,2,H,W] x", more=""):
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}"{more}'
    return graph(x, f"y = Resize<{attributes}>(x, , {operands})")


def is_no_image(node):
    return node.op == "Resize" and node.inputs[0].fact.rank != 4


VOLUME = "float[1,2,3,4,2] x"
TO_SIZES = "float[2,H,W] x, int64[3] s"
SIZES_FED = [*fed(TO_SIZES, s=[2, 7, 1]), *fed(TO_SIZES, s=[2, 3, 4]), *fed(TO_SIZES, s=[2, 2, 5])]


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

    hit("resize-as-gathers", "a scale that leaves one size as it is",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, , [1,1,1.2,2])")),
    hit("resize-as-gathers", "by sizes",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, , , [1,1,3,7])")),
    hit("resize-as-gathers", "by sizes at opset 11",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, e, e, [1,1,3,7])"), 11, NONE),
    *(
        hit("resize-as-gathers", coordinates,
            resize(f'mode = "linear", coordinate_transformation_mode = "{coordinates}"'), 19,
            {"s": np.float32([1, 1, 0.25, 2.5])})
        for coordinates in ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric",
            "asymmetric", "align_corners"]
    ),
    miss("resize-as-gathers", "the scales leave every size as it is",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, , [1,1,1.2,1.2])")),
    miss("resize-as-gathers", "opset 10",
        graph(IMAGE, f"y = Resize<{LINEAR}>(x, [1,1,2,2.0])"), 10),
    miss("resize-as-gathers", "axes",
        graph(IMAGE, f"y = Resize<{LINEAR}, axes = [3,2]>(x, , [2,1.5])"), 18),
    miss("resize-as-gathers", "the aspect ratio is kept",
        graph("float[4,6] x", f"y = Resize<{LINEAR}, {WITHIN}>(x, , , [5,9])"), 18),
    hit("resize-as-gathers", "cubic",
        resize('mode = "cubic"'), 19, {"s": np.float32([1, 1, 0.5, 2])}),

    hit("resize-by-half-pixels", "tf_half_pixel_for_nn that rounds down",
        **resized_by(TENSORFLOW % "floor", 1, 1, 1.5, 0.5), opset=11, illegal=is_unusual),
    hit("resize-by-half-pixels", "half_pixel_symmetric by whole scales",
        **resized_by(SYMMETRIC, 1, 1, 2, 3.0), opset=19, illegal=is_unusual),
    miss("resize-by-half-pixels", "tf_half_pixel_for_nn that rounds up",
        **resized_by(TENSORFLOW % "ceil", 1, 1, 1.5, 0.5), opset=11, illegal=is_unusual),
    miss("resize-by-half-pixels", "tf_half_pixel_for_nn that is linear",
        **resized_by(TENSORFLOW % "floor" + ', mode = "linear"', 1, 1, 2, 2.0), opset=11,
        illegal=is_unusual),
    miss("resize-by-half-pixels", "align_corners",
        **resized_by(SYMMETRIC.replace("half_pixel_symmetric", "align_corners"), 1, 1, 2, 3.0),
        opset=19, illegal=is_unusual),
    miss("resize-by-half-pixels", "half_pixel_symmetric by sizes",
        **resized_by(SYMMETRIC, 2, 2, 14, 12), opset=19, illegal=is_unusual),
    miss("resize-by-half-pixels", "half_pixel_symmetric by a fraction",
        **resized_by(SYMMETRIC, 1, 1, 2, 1.3), opset=19, illegal=is_unusual),
    miss("resize-by-half-pixels", "a linear tf_half_pixel_for_nn of known sizes",
        graph(IMAGE,
            f"""y = Resize<{LINEAR}, {COORDINATES} = "tf_half_pixel_for_nn",
                nearest_mode = "floor">(x, e, [1,1,2,2.0])"""),
        11, NONE, illegal=lambda node: node.attribute("nearest_mode") == "floor"),

    hit("resize-last-axes", "the channels are resized",
        **resized_by('mode = "linear"', 1, 2, 3, 1.0), illegal=is_early,
        left="Transpose Resize Transpose"),
    miss("resize-last-axes", "the last axis is resized",
        **resized_by('mode = "nearest"', 1, 2, 1, 3.0), illegal=is_early),
    miss("resize-last-axes", "it crops",
        **cropping_resize(), illegal=lambda node: node.inputs[:1] == node.graph.inputs),
    miss("resize-last-axes", "by sizes",
        graph(IMAGE, "y = Resize(x, , , [1,2,4,4])"), **at_input("Resize")),
    miss("resize-last-axes", "by sizes at opset 11",
        graph(IMAGE, "y = Resize(x, e, e, [1,2,4,4])"), 11, NONE, **at_input("Resize")),
    miss("resize-last-axes", "axes",
        graph(IMAGE, "y = Resize<axes = [2,3]>(x, , [2,1.0])"), 18, **at_input("Resize")),
    miss("resize-last-axes", "it crops one axis",
        graph(IMAGE, f"y = Resize<{CROP}>(x, [0,0,0,0,1,1,0.5,1], [1,1,2,1.0])"),
        **at_input("Resize")),

    hit("resize-as-gathers", "linear with antialias",
        **resized_by('mode = "linear", antialias = 1', 1, 1, 0.5, 0.7), opset=19),
    hit("resize-as-gathers", "cubic with antialias",
        **resized_by('mode = "cubic", antialias = 1', 1, 2, 3, 9, x="float[1,2,7,6]"), opset=19),
    hit("resize-as-gathers", "nearest integers",
        **resized_by('mode = "nearest"', 1, 1, 2.5, 0.5, x="int32[N,2,7,6]"), opset=19),
    miss("resize-as-gathers", "onnxruntime would copy a cubic axis that keeps its size",
        **resized_by('mode = "cubic"', 1, 1, 1.1, 1.3), opset=19),
    miss("resize-as-gathers", "linear integers",
        **resized_by('mode = "linear"', 1, 1, 2, 2.0, x="int32[1,2,7,6]"), opset=19),
    hit("resize-as-gathers", "a dynamic size",
        **resized_by('mode = "linear"', 1, 1, 2, 2.0, x="float[1,2,H,6]"), opset=19),
    miss("resize-as-gathers", "the axis is too long to measure",
        **resized_by('mode = "cubic"', 1, 1, 1, 0.5, x="float[1,1,1,5000]"), opset=19),
    miss("resize-as-gathers", "it crops", **cropping_resize()),
    miss("resize-as-gathers", "it crops to given sizes",
        graph(IMAGE, f"y = Resize<{CROP}>(x, [0,0,0,0,1,1,0.5,1], , [1,1,3,4])")),
    miss("resize-as-gathers", "axes with sizes",
        graph(X, "y = Resize<axes = [0,1]>(x, , , [3,6])"), 18),
    miss("resize-as-gathers", "the aspect ratio of a matrix is kept",
        graph(X, f"y = Resize<{WITHIN}>(x, , , [5,9])"), 18),
    hit("resize-every-axis", "it crops",
        graph(IMAGE, f"y = Resize<{CROP}, axes = [3]>(x, [0.25,0.75], , [3])"), 18,
        illegal=having("axes")),
    miss("resize-last-axes", "the scales are computed",
        graph(f"{IMAGE}, float[4] s", "y = Resize(x, , s)"), runs=False),
    hit("resize-as-gathers", "a long linear axis is not measured",
        graph("float[1,5000] x", f"y = Resize<{LINEAR}>(x, , [1,0.5])")),
    hit("resize-as-gathers", "a linear tf_half_pixel_for_nn is measured",
        graph(IMAGE, f'y = Resize<{LINEAR}, {COORDINATES} = "tf_half_pixel_for_nn">(x, e, e, s)'),
        11, NONE | {"s": [1, 1, 3, 7]}),

    *(
        hit("resize-as-gathers", f"{mode} and {coordinates}, to computed sizes",
            stretched(mode, coordinates, ", s", TO_SIZES), feeds=SIZES_FED)
        for mode, coordinates in [
            ("linear", "pytorch_half_pixel"), ("linear", "align_corners"), ("nearest", "half_pixel")
        ]
    ),
    hit("resize-as-gathers", "cubic, by scales along dynamic axes",
        stretched("cubic", "half_pixel", "[1.0,1.0,2.5,0.75]"), sizes=[(2, 3, 6)]),
    hit("resize-as-gathers", "nearest and asymmetric, along dynamic axes",
        stretched("nearest", "asymmetric", "[1.0,1.0,2.0,3.0]", more=', nearest_mode = "floor"')),
    miss("resize-as-gathers", "a scale may leave a dynamic size as it is",
        stretched("linear", "half_pixel", "[1.0,1.0,1.25,1.0]")),

    hit("resize-by-planes", "trilinear, by scales",
        stretched("linear", "half_pixel", "[1.0,1.0,2.0,1.5,0.5]", VOLUME), illegal=is_no_image),
    hit("resize-by-planes", "to sizes, from dynamic ones",
        stretched("linear", "align_corners", ", [1,2,5,3,4]", "float[1,2,D,H,W] x"),
        illegal=is_no_image),
    hit("resize-by-planes", "a signal",
        stretched("nearest", "asymmetric", "[1.0,1.0,3.0]", "float[N,2,L] x"), illegal=is_no_image),
    miss("resize-by-planes", "the channels change",
        stretched("nearest", "asymmetric", ", [1,4,3,4,4]", VOLUME), illegal=is_no_image),
    miss("resize-by-planes", "a matrix",
        stretched("nearest", "asymmetric", "[1.0,2.0]", "float[2,3] x"), illegal=is_no_image),

    hit("upsample-as-gathers", "nearest",
        graph("float[1,1,3,4] x", "y = Upsample(x, [1.0,1.0,2.0,1.5])"), 9),
    hit("upsample-as-gathers", "linear, with scales as an attribute",
        graph("float[1,1,3,4] x", 'y = Upsample<mode = "linear", scales = [1.0,1.0,2.5,3.0]>(x)'),
        8),
    miss("upsample-as-gathers", "onnxruntime copies data whose sizes stay",
        graph("float[1,1,3,3] x", "y = Upsample(x, [1.0,1.0,1.25,1.0])"), 9),
    miss("upsample-as-gathers", "linear integers",
        graph("int32[1,1,3,4] x", 'y = Upsample<mode = "linear">(x, [1.0,1.0,2.0,2.0])'), 9),

    miss("resize-as-gathers", "exclude_outside along a dynamic axis",
        stretched("cubic", "half_pixel", "[1.0,1.0,2.0,2.0]", more=", exclude_outside = 1")),
    miss("resize-as-gathers", "antialias along a dynamic axis",
        stretched("linear", "half_pixel", "[1.0,1.0,0.5,0.5]", more=", antialias = 1"), 18),
    hit("resize-by-planes", "opset 11 needs empty operands",
        graph("float[1,2,3] x", "y = Resize(x, e, e, [1,2,5])"), 11, {"e": np.float32([])},
        illegal=is_no_image),
    miss("resize-by-planes", "a scale leaves the channels as many",
        stretched("nearest", "half_pixel", "[1.0,1.25,2.0]", "float[1,3,2] x"),
        illegal=is_no_image),
    miss("resize-by-planes", "linear integers",
        stretched("linear", "half_pixel", "[1.0,1.0,2.0]", "int32[1,3,2] x"), illegal=is_no_image,
        runs=False),
]
# fmt: on
