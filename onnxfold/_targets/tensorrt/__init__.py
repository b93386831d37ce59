"""Classic TensorRT, and all that it shares with TensorRT-RTX."""
