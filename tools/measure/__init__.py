"""Measuring what a runtime takes, by running onnx's node cases through it."""
