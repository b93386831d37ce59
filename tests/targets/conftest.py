"""The real runtimes, for the tests of targets. A test is skipped if its runtime is absent."""

from contextlib import ExitStack
from functools import cache

import pytest

import onnxfold
from onnxfold._verify.running.target_runtime import Runtime


@pytest.fixture(scope="session")
def runtimes():
    """Give a function that returns a runtime by name. One process serves all the tests."""
    with ExitStack() as stack:

        @cache
        def start(name):
            try:
                return stack.enter_context(Runtime(name))
            except onnxfold.OptionError as error:
                return error

        def runtime(name):
            if isinstance(start(name), Exception):
                pytest.skip(str(start(name)))
            return start(name)

        yield runtime


def pytest_generate_tests(metafunc):
    """Run each test of `LimitTests` for the ids that its class lists."""
    for argument in {"lowered", "failing"}.intersection(metafunc.fixturenames):
        metafunc.parametrize(argument, metafunc.cls.ids(argument))
