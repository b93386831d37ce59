"""The examples that the tests give to `fires`, `spares`, `lowers` and `keeps`, for other uses."""

import importlib.util
import inspect
import itertools
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest import mock

import rule_checks

_CHECKS = re.compile(r"\b(fires|spares|lowers|keeps)[(),]")


class _Anything(list):
    """Stands for the ops of a result that was not computed, so that a test goes on."""

    def __eq__(self, _):
        return True

    def __contains__(self, _):
        return True


@cache
def examples():
    """For each rule, its examples in the order of the tests."""
    found = {}

    def record(example):
        found.setdefault(example.rule, []).append(example)
        return _Anything()

    with mock.patch.object(rule_checks, "check", record):
        for path in sorted(Path(__file__).parent.rglob("test_*.py")):
            if _CHECKS.search(path.read_text("utf-8")):
                for test, arguments in _calls(path):
                    with suppress(Exception):  # it wanted a fixture, or a real result
                        test(**arguments)
    return found


def _calls(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for name, test in vars(module).items():
        if name.startswith("test_") and _CHECKS.search(inspect.getsource(test)):
            marks = (m for m in getattr(test, "pytestmark", ()) if m.name == "parametrize")
            for cases in itertools.product(*(_cases(*mark.args) for mark in marks)):
                yield test, {key: value for case in cases for key, value in case.items()}


def _cases(names, rows):
    names = re.findall(r"\w+", names) if isinstance(names, str) else names
    for row in rows:
        values = row.values if hasattr(row, "marks") else row if len(names) > 1 else [row]
        yield dict(zip(names, values, strict=True))
