import numpy as np
import pytest
from helpers import checked, parse


@pytest.mark.parametrize("pins", [None, {"x": [2, 4, 3]}])
def test_each_group_norm_keeps_the_shape_of_its_own_input(pins):
    layer = """g{0} = Reshape({0}, groups)   n{0} = InstanceNormalization(g{0}, two, two)
        s{0} = Shape({0})   r{0} = Reshape(n{0}, s{0})   {1} = Sin(r{0})   """
    body = layer.format("x", "h") + layer.format("h", "y")
    text = f"(float[N,4,W] x) => (float[N,4,W] y) {{ {body} }}"
    model = parse(text, groups=np.int64([0, 2, -1]), two=(2,))
    result = checked(model, input_shapes=pins, target="onnxruntime")
    assert [n.input[0] for n in result.model.graph.node if n.op_type == "Shape"] == ["x", "h"]
    assert not result.report.blockers
