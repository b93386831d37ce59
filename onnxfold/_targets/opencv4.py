"""What OpenCV 4 takes."""

from .op_table import measured
from .target import Target

TARGET = Target(
    name="OpenCV 4",
    basis="OpenCV 4 {version} has not been measured yet.",
    extension="Register a custom layer",
    ops=measured("opencv4"),
)
