"""What TensorRT-RTX takes."""

from dataclasses import replace

from . import tensorrt

TARGET = replace(tensorrt.TARGET, name="TensorRT-RTX")
