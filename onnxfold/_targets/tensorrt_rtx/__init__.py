"""TensorRT-RTX, which has the parser of classic TensorRT."""
