"""onnxruntime, and its transformer optimiser and quantisers."""
