"""Makes a test of each of a file's CASES (see cases.py), and marks the slow tests.

Hypothesis runs the same few examples each time; HYPOTHESIS_PROFILE=long runs many more.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, settings
from old_versions import reason_to_skip

from onnxfold._rewrite import mistakes

pytest.register_assert_rewrite("cases", "helpers")
mistakes.STRICT = True

# `make test-quick` runs these and all CASES. The rest start processes, run real models or search.
QUICK = [
    *("analysis", "graph", "rewrite", "shapes", "transforms"),
    *("test_architecture.py", "test_cases.py"),
]

for name, examples in (("quick", 50), ("long", 3000)):
    settings.register_profile(
        name,
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session", autouse=True)
def no_runtime_is_tried_by_default():
    """No test may depend on which runtimes are installed, unless it asks for one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("onnxfold._targets.is_installed", lambda name: False)
        yield


def pytest_pycollect_makeitem(collector, name, obj):
    from cases import Case  # only now, so that pytest explains its assertions

    if name == "CASES" and isinstance(obj, list) and any(isinstance(each, Case) for each in obj):
        return [_test_of(case, collector) for case in obj]
    return None


def pytest_itemcollected(item):
    top = item.path.relative_to(Path(__file__).parent).parts[0]
    if top not in QUICK and not item.get_closest_marker("case"):
        item.add_marker("slow")
    if reason := reason_to_skip(item.nodeid):
        item.add_marker(pytest.mark.skip(reason=reason))


def _test_of(case, collector):
    @pytest.mark.case
    def test():
        if case.opset > onnx.defs.onnx_opset_version():
            pytest.skip("onnx is too old")
        print(case.text)  # shown if it fails
        with np.errstate(all="ignore"):  # onnx's evaluator is given infinities on purpose
            case.check()

    return pytest.Function.from_parent(collector, name=str(case), callobj=test)
