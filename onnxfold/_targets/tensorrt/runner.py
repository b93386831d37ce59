"""TensorRT's parser and builder, which need a GPU. The engine is built, but not run."""

from collections.abc import Sequence
from typing import Any

from ..._base.options import Feed

INSTALL = "pip install tensorrt"


def start() -> str:
    import tensorrt

    return str(tensorrt.__version__)


def load(path: str, feed: Feed, outputs: Sequence[str]) -> None:
    import tensorrt

    build(tensorrt, path, feed, with_plugins=True)


def build(trt: Any, path: str, feed: Feed, with_plugins: bool = False) -> None:
    """For the one profile that `feed` has. TensorRT-RTX has the same interface."""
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
        port = network.get_input(position)
        if port.is_shape_tensor:
            values = feed[port.name].ravel().tolist()
            profile.set_shape_input(port.name, values, values, values)
        elif -1 in tuple(port.shape):
            shape = feed[port.name].shape
            profile.set_shape(port.name, shape, shape, shape)
    config.add_optimization_profile(profile)
    if builder.build_serialized_network(network, config) is None:
        raise RuntimeError(f"The builder refuses it: {_first_reason(errors)}")


def _first_reason(messages: Sequence[str]) -> str:
    """Without a GPU, a complaint about the driver comes before the true reason."""
    return min(messages, key=lambda message: "cudaError" in message, default="it gives no reason")
