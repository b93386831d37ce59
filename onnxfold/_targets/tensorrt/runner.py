"""Parses and builds a model with TensorRT, which needs a GPU. The engine is not run."""

from collections.abc import Sequence
from typing import Any

from ..._base.options import Feed

PACKAGE = "tensorrt"
INSTALL = "pip install tensorrt"


def start() -> str:
    import tensorrt

    return str(tensorrt.__version__)


def load(path: str, feed: Feed, outputs: Sequence[str]) -> None:
    import tensorrt

    build(tensorrt, path, feed, with_plugins=True)


def build(trt: Any, path: str, feed: Feed, with_plugins: bool = False) -> None:
    """Build an engine for the shapes of `feed`. `trt` is TensorRT or TensorRT-RTX."""
    errors: list[str] = []

    class Logger(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                errors.append(message)

    logger = Logger()
    if with_plugins:
        trt.init_libnvinfer_plugins(logger, "")
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(path):
        first = parser.get_error(0)
        reason = _first_reason([first.desc(), *errors])
        node = f"{first.node_operator()} {first.node_name()}".strip()
        raise RuntimeError(f"{node}: {reason}" if node else reason)
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for position in range(network.num_inputs):
        tensor = network.get_input(position)
        if tensor.is_shape_tensor:
            values = feed[tensor.name].ravel().tolist()
            profile.set_shape_input(tensor.name, values, values, values)
        elif -1 in tuple(tensor.shape):
            shape = feed[tensor.name].shape
            profile.set_shape(tensor.name, shape, shape, shape)
    config.add_optimization_profile(profile)
    if builder.build_serialized_network(network, config) is None:
        raise RuntimeError(f"The builder refuses it: {_first_reason(errors)}")


def _first_reason(messages: Sequence[str]) -> str:
    """Without a GPU, a complaint about the driver comes before the true reason."""
    return min(messages, key=lambda message: "cudaError" in message, default="it gives no reason")
