"""Running a model in this process. Only this file imports onnxruntime, on first use."""

import re
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import OptionError

_ERRORS_ONLY, _FATAL_ONLY = 3, 4
_SIGNS_OF_UNSUPPORTED = ("find an implementation", "official released", "IR version")

CRASH_ON_EMPTY = frozenset({"Einsum", "Scan"})
"""Ops whose kernels may kill the process when an input has no elements."""


class RunError(Exception):
    """onnxruntime cannot load or run a model. The message is its reason, in short."""

    @property
    def is_unsupported(self) -> bool:
        """Whether the model may be sound, and only too rare or too new for this onnxruntime."""
        return any(sign in str(self) for sign in _SIGNS_OF_UNSUPPORTED)


class Session:
    """A model loaded just as it is written: onnxruntime's own optimiser would hide bugs."""

    def __init__(
        self,
        model: bytes | Path,
        *,
        libraries: Sequence[Path] = (),
        threads: int = 0,
        optimize: bool = False,
    ) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        if not optimize:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = threads
        # Each session runs a few times only, so these would cost memory and save no time.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        for library in libraries:
            try:
                options.register_custom_ops_library(str(library.absolute()))
            except Exception as error:
                raise OptionError(
                    f"Cannot load the custom op library {library}: {short_reason(error)} "
                    "Give a shared library that was built for this onnxruntime."
                ) from None
        self._run_options = onnxruntime.RunOptions()
        self._run_options.log_severity_level = _FATAL_ONLY
        try:
            self._session: Any = onnxruntime.InferenceSession(
                model if isinstance(model, bytes) else str(model),
                options,
                providers=["CPUExecutionProvider"],
                enable_fallback=False,  # it prints
            )
        except Exception as error:  # its exceptions share no base class
            raise RunError(short_reason(error)) from None

    def run(self, feed: Mapping[str, Any], seconds: float | None = None) -> list[Any]:
        """Return every output. After `seconds` the run is stopped, since a Loop may never end."""
        self._run_options.terminate = False
        outcome: list[Any] = []

        def work() -> None:
            try:
                outcome.append(self._session.run(None, dict(feed), self._run_options))
            except Exception as error:
                outcome.append(RunError(short_reason(error)))

        # In a thread of its own, so that this one still hears Ctrl-C.
        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        try:
            worker.join(seconds)
        finally:
            late = self._run_options.terminate = worker.is_alive()
            worker.join()
        if isinstance(outcome[0], RunError):
            raise RunTimeoutError(f"it ran for more than {seconds:g} s.") if late else outcome[0]
        return list(outcome[0])


class RunTimeoutError(RunError):
    """A run was stopped because it took too long."""


def runtime_version() -> str:
    return str(import_onnxruntime().__version__)


def import_onnxruntime() -> Any:
    """Import it, and silence its kernels' warnings unless the program had imported it already."""
    is_ours = "onnxruntime" not in sys.modules
    import onnxruntime

    if is_ours:
        onnxruntime.set_default_logger_severity(_ERRORS_ONLY)
    return onnxruntime


def short_reason(error: Exception) -> str:
    """Return the message without status codes, C++ signatures and source paths."""
    text = " ".join(str(error).split())
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:", "", text)
    text = re.sub(r"\S+\.(?:cc|h|cpp):\d+ .*?(?:was false\.|\) (?:const )?(?=[A-Z]))", "", text)
    text = text.replace("Non-zero status code returned while running", "at")
    text = " ".join(text.replace("Status Message:", "").split())
    return (text if len(text) <= 300 else f"{text[:300]}...").rstrip(".") + "."
