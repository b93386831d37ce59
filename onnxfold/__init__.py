"""An ONNX simplifier. Only the names in `__all__`, and `onnxfold.compat`, are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._base.errors import (
    ModelError,
    OnnxfoldError,
    OptionError,
    OutputError,
    ShapeError,
    TargetError,
    VerificationError,
)

if TYPE_CHECKING:
    from ._driver.api import compare, inspect, simplify
    from ._driver.result import Result
    from ._report.results import (
        Blocker,
        Comparison,
        Cure,
        Float32Nodes,
        Inspection,
        NamedValue,
        OutputGap,
        Port,
        Precision,
        Region,
        Report,
        Summary,
        TargetTrial,
        Verification,
    )

__version__ = "1.0.0"
__all__ = [
    "Blocker",
    "Comparison",
    "Cure",
    "Float32Nodes",
    "Inspection",
    "ModelError",
    "NamedValue",
    "OnnxfoldError",
    "OptionError",
    "OutputError",
    "OutputGap",
    "Port",
    "Precision",
    "Region",
    "Report",
    "Result",
    "ShapeError",
    "Summary",
    "TargetError",
    "TargetTrial",
    "Verification",
    "VerificationError",
    "compare",
    "inspect",
    "simplify",
]

if not TYPE_CHECKING:  # so that type checkers still flag misspelt names

    def __getattr__(name: str) -> object:
        """Import on first use: onnx takes longer to load than `--help` takes to print."""
        if name not in __all__:
            raise AttributeError(f"module 'onnxfold' has no attribute '{name}'")
        results = import_module("._report.results", __name__)
        return getattr(
            results if hasattr(results, name) else import_module("._driver.api", __name__), name
        )

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
