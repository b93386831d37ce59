"""What ncnn takes."""

from .op_table import measured
from .target import Target

TARGET = Target(
    name="ncnn",
    basis="ncnn {version} has not been measured yet.",
    extension="Register a custom layer",
    ops=measured("ncnn"),
)
