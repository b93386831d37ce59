"""Which opsets the installed onnxruntime loads. It does not say, so it is tried."""

from functools import cache

from .session import RunError, Session


@cache
def newest_opset() -> int:
    """Return the newest opset that both onnx and onnxruntime know."""
    from onnx import defs

    opset = defs.onnx_opset_version()
    while opset > 1 and not _loads(opset):
        opset -= 1
    return opset


def _loads(opset: int) -> bool:
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "probe", [x], [y])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
    try:
        Session(model.SerializeToString(), threads=1)
    except RunError:
        return False
    return True
