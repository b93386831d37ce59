"""What OpenCV 5 takes."""

from .op_table import measured
from .target import Target

TARGET = Target(
    name="OpenCV 5",
    basis="OpenCV 5 {version} has not been measured yet.",
    extension="Register a custom layer",
    ops=measured("opencv"),
)
