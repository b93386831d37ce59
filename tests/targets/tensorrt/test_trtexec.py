import numpy as np
from helpers import model_of

import onnxfold


def test_the_profile_spans_the_test_data_and_is_tuned_for_the_first():
    data = [{"x": np.ones(shape, np.float32)} for shape in ((2, 7), (1, 9), (4, 5))]
    model = model_of("float[N,T] x", "y = Sin(x)")
    report = onnxfold.simplify(model, target="tensorrt", test_data=data).report
    assert report.trtexec_flags == ("--minShapes=x:1x5", "--optShapes=x:2x7", "--maxShapes=x:4x9")
