import pytest

from onnxfold._dims import Symbol, floordiv, minimum
from onnxfold._graph import Fact, Graph, Value, dtypes
from onnxfold._transforms.simplify.chain_plans import Planner, Sizes, Term

N, M, K = (Symbol(name).as_dim() for name in "NMK")


def tensor(*shape):
    value = Value()
    value.fact = Fact(dtypes.FLOAT, shape)
    return value


def planner_with(*tensors, opset=17):
    planner = Planner(opset)
    planner.scope.append(Graph())
    for each in tensors:
        planner.offer_tensor(each)
    return planner


def added_ops(planner, *elements):
    plan = planner.plan(Sizes.vector(elements))
    return plan and [term.op for term in plan.missing()]


def test_what_is_computed_already_is_not_added_again():
    planner = planner_with(tensor(N, M), opset=13)
    assert added_ops(planner, N) == ["Shape", "Gather"]
    planner.offer(planner.plan(Sizes.vector([N, M])))
    assert added_ops(planner, N) == ["Gather"]


def test_the_first_tensor_of_a_shape_is_the_one_that_is_measured():
    first = tensor(N)
    (read,) = planner_with(first, tensor(N)).plan(Sizes.vector([N])).inputs
    assert read.value is first


def test_the_first_term_of_some_sizes_is_the_one_that_is_used():
    planner, sizes = planner_with(), Sizes.vector([N])
    first = Term(sizes, value=Value())
    planner.offer(first)
    planner.offer(Term(sizes, value=Value()))
    assert planner.plan(sizes) is first


@pytest.mark.parametrize("held", [Sizes((N, M), (2,), dtypes.INT32), Sizes((N, M), (1, 2))])
def test_a_size_is_picked_only_out_of_a_vector_of_its_type(held):
    planner = planner_with()
    planner.offer(Term(held, value=Value()))
    assert added_ops(planner, N) is None


def test_a_condition_is_no_cast_of_a_size():
    assert planner_with(tensor(N)).plan(Sizes((N,), (1,), dtypes.BOOL)) is None


@pytest.mark.parametrize(
    ("wanted", "pieces"), [([N, 4, 7], [(N,), (4, 7)]), ([N, M, K], [(N,), (M,), (K,)])]
)
def test_a_concat_joins_numbers_and_what_one_tensor_has(wanted, pieces):
    plan = planner_with(tensor(N, 4), tensor(M), tensor(K)).plan(Sizes.vector(wanted))
    assert [term.sizes.elements for term in plan.inputs] == pieces


@pytest.mark.parametrize(
    ("size", "opset"),
    [
        pytest.param(sum(floordiv(N, n) for n in range(2, 12)), 17, id="the expression is long"),
        pytest.param(floordiv(N * 2**40 + 1, 3), 17, id="a part may overflow"),
        pytest.param(floordiv(N - M, 2), 17, id="Div would round a negative number up"),
        pytest.param(minimum(N, M), 11, id="Min takes only floats"),
    ],
)
def test_a_size_has_no_plan(size, opset):
    assert added_ops(planner_with(tensor(N, M, K), opset=opset), size) is None
