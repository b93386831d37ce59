"""The tables of ops: their corrections, and how they are measured."""

import tomllib

import pytest

from onnxfold._base.options import TARGETS
from onnxfold._base.wildcards import matching
from onnxfold._targets import target_named
from onnxfold._targets.op_table import OpTable, table_path
from tools.measure.__main__ import Bench, changes, measured_section, rewritten
from tools.measure.experiments import blame, experiment
from tools.measure.exported import exported_cases

PADS = [each for each in exported_cases() if each.op == "Pad"]
FAULTS = {"mode=edge", "computed@1", "bool@0"}


class FaultyRuntime:
    def passes(self, case):
        return FAULTS.isdisjoint(case.traits)


def test_corrections_add_remove_allow_and_refuse():
    ops = {"ReduceMax": {"bool@0", "rank=5"}, "ReduceMin": {"bool@0"}, "Abs": set(), "Neg": {"a"}}
    table = OpTable(version="1", refused=ops, unmeasured=["ZipMap", "Scaler"]).corrected(
        {
            "add": ["Sin", "Neg"],
            "remove": ["Abs"],
            "allow": {"Reduce*": ["bool@0"]},
            "refuse": {"Sin": ["float16@0"]},
            "unmeasured": ["Scaler"],
            "doubt": [{"ops": ["Cos"], "reason": "It is new."}],
        }
    )
    left = {"ReduceMax": {"rank=5"}, "ReduceMin": set(), "Neg": {"a"}, "Sin": {"float16@0"}}
    assert table.refused == left
    assert (table.unmeasured, table.doubtful) == (["Scaler"], {"Cos": "It is new."})


@pytest.mark.parametrize("name", TARGETS)
def test_every_correction_names_an_op_of_the_table(name):
    corrections = tomllib.loads(table_path(name).read_text("utf-8"))["corrections"]
    assert set(corrections) <= {"add", "remove", "allow", "refuse", "doubt", "unmeasured"}
    for pattern in (*corrections.get("allow", ()), *corrections.get("refuse", ())):
        assert matching(pattern, target_named(name).table.refused), pattern


def test_measuring_blames_the_traits_that_fail():
    assert blame(*experiment(PADS, FaultyRuntime().passes)) == (sorted(FAULTS), [])


def test_measuring_again_keeps_the_corrections():
    old = table_path("ncnn").read_text("utf-8")
    new = rewritten(old, measured_section(FaultyRuntime(), PADS, "2.0"))
    assert tomllib.loads(new)["measured"]["ops"] == {"Pad": sorted(FAULTS)}
    assert tomllib.loads(new)["corrections"] == tomllib.loads(old)["corrections"]
    assert [line.split(":")[0] for line in changes(old, new, {"Det", "Pad"})] == ["Pad"]


@pytest.mark.parametrize("target", ["tract", "opencv"])
def test_what_a_table_is_sure_of_is_so(target, runtimes, tmp_path):
    bench, refused = Bench(runtimes(target), tmp_path / "log"), target_named(target).table.refused
    for each in exported_cases():
        is_legal = each.op in refused and refused[each.op].isdisjoint(each.traits)
        assert is_legal or not bench.passes(each), each.name
