from helpers import checked, model_of, ops


def test_growth_is_judged_for_each_result_of_a_group():
    body = "a = Neg(w) y = Tile(a, [40]) b = Abs(a) c = Sin(b) z = Tile(c, [2])"
    result = checked(model_of("", body, w=(1000,)), [{}], fold_limit=2000).model
    assert sorted(ops(result)) == ["Abs", "Sin", "Tile", "Tile"]


def test_what_only_a_folded_result_reads_is_not_stored_on_the_way():
    body = "a = Neg(w) y = Tile(a, [40]) b = ReduceSum(a) z = Sin(b)"
    result = checked(model_of("", body, w=(1000,)), [{}], fold_limit=2000)
    assert (ops(result.model), result.report.rewrites["fold-constants"]) == (["Tile"], 2)
