import numpy as np
from helpers import parse
from targets.checks import GRU, POOL, LimitTests, model_of
from targets.opencv.test_target import SHARED


class TestLimits(LimitTests):
    target = "opencv4"
    lowered = SHARED | {
        "uneven-pads": model_of(
            "y = Conv<kernel_shape = [3], pads = [2, 0]>(signal, w)", w=(4, 4, 3)
        ),
        "volume-residual": model_of(
            "t = Tanh(volume)  c = Conv<kernel_shape = [1, 1, 1]>(volume, w)  y = Add(c, t)",
            w=(2, 2, 1, 1, 1),
        ),
        "vector-of-indices": parse(
            """(float[20,16] x, float[20,1] z) => (int64[20] y) {
                s = Sub(z, x)  a = Add(s, k)  y = ArgMax<axis = 1, keepdims = 0>(a) }""",
            k=(1, 16),
        ),
        "kernel-shape": model_of("y = Conv(image, w)", w=(2, 2, 1, 1)),
        "old-flatten": "y = Flatten(x)",
        "constant-bool": "y = Where(mask, x, half)",
        "idle-cast": "i = Cast<to = 7>(x)  y = Cast<to = 1>(i)",
        "vector": "y = Add(x, v)",
        "image-rank": model_of("y = ConvTranspose(signal, w)", w=(4, 2, 3)),
        "several-axes": model_of("y = Unsqueeze(x, ends)", ends=np.int64([0, 4])),
        "joined-input": "y = Concat<axis = 0>(x, block)",
        "backward-slice": model_of(
            "y = Slice(x, back, far, two, back)", back=np.int64([-1]), far=np.int64([-9])
        ),
        "pad-axes": 'y = Pad<mode = "reflect">(x, pads)',
        "counted-padding": f"""y = AveragePool<{POOL}, pads = [1, 1, 1, 1],
            count_include_pad = 1>(image)""",
        "constant-matrices": model_of("y = MatMul(cube, w)", w=(2, 4, 2)),
        "scattered-axes": "y = ReduceMean<axes = [0, 2, 3]>(cube)",
        "uneven-split": model_of("a, y = Split<axis = 1, num_outputs = 2>(x)", 18),
        "swish-factor": model_of("y = Swish<alpha = 2.0>(x)", 24),
        "default-attribute": 'y = Resize<mode = "linear">(image, , , sizes)',
        "nearest-rounding": "y = Resize(image, , , sizes)",
        "gru-inputs": GRU(", linear_before_reset = 1"),
        "gru-form": GRU(""),
        "shared-indices": model_of(
            "a = GatherElements<axis = 2>(x, i)  n = Sin(x)  b = GatherElements<axis = 2>(n, i)  "
            "y = Add(a, b)",
            i=np.arange(12).reshape(2, 3, 2) % 4,
        ),
        "dilated-padding": model_of(
            "y = Conv<group = 2, dilations = [2, 2], pads = [1, 1, 1, 1]>(image, w)", w=(2, 1, 3, 3)
        ),
    }
    reported = {}
    failing = sorted(lowered.keys() - {"kernel-shape", "old-flatten"})  # of older versions
