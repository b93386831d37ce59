"""The integer algebra against Python's integers."""

import itertools
import math
import operator

from hypothesis import given
from hypothesis import strategies as st

from onnxfold import _dims as dims
from onnxfold._dims import Symbol, bounds, evaluate

RANGES = ((0, dims.MAX_SIZE), (0, 9), (-6, 6))
POINTS = list(itertools.product((0, 1, 2, 7, 12, dims.MAX_SIZE), (0, 1, 3, 9), (-6, -1, 0, 1, 6)))


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def broadcast(a, b):
    return None if min(a, b) < 0 or (a != b and 1 not in (a, b)) else a if b == 1 else b


def floor_by_number(dim, number):
    return dims.floordiv(dim, number) if isinstance(number, int) and number else None


def ceil_by_number(dim, number):
    return dims.ceildiv(dim, number) if isinstance(number, int) and number > 0 else None


# Each function beside its meaning. None stands for a point outside its domain.
FUNCTIONS = {
    "add": (operator.add, operator.add),
    "sub": (operator.sub, operator.sub),
    "mul": (operator.mul, operator.mul),
    "total": (lambda a, b: dims.total([a, b, a]), lambda a, b: a + b + a),
    "product": (lambda a, b: dims.product([a, 2, b]), lambda a, b: a * 2 * b),
    "min": (dims.minimum, min),
    "max": (dims.maximum, max),
    "broadcast": (dims.broadcast, broadcast),
    "floor by number": (floor_by_number, operator.floordiv),
    "ceil by number": (ceil_by_number, lambda a, b: -(-a // b)),
    "floordiv": (lambda a, b: dims.floordiv(a, b or 1), lambda a, b: a // b if b > 0 else None),
    "truncdiv": (dims.truncdiv, lambda a, b: truncated(a, b) if b else None),
    "exactly": (dims.divide_exactly, lambda a, b: a // b if b else None),
}
COMPARISONS = ((dims.equal, operator.eq), (dims.less, operator.lt), (dims.at_most, operator.le))

# A step applies a function to an earlier result, and to another or to a number.
earlier = st.integers(1, 6)
steps = st.tuples(
    st.sampled_from(list(FUNCTIONS)), earlier, earlier, st.none() | st.integers(-4, 8)
)
programs = st.lists(steps, min_size=4, max_size=12)


class Pool:
    """Expressions, each with its true value at every point where it has one."""

    def __init__(self):
        self.symbols = [
            Symbol(name, low=low, high=high)
            for name, (low, high) in zip("abc", RANGES, strict=True)
        ]
        self.entries = [
            (symbol.as_dim(), {point: point[index] for point in POINTS})
            for index, symbol in enumerate(self.symbols)
        ]

    def pick(self, back):
        return self.entries[-back % len(self.entries)]

    def extend(self, program):
        for name, first, second, number in program:
            ours, meaning = FUNCTIONS[name]
            left, lefts = self.pick(first)
            constant = (number, dict.fromkeys(POINTS, number))
            right, rights = self.pick(second) if number is None else constant
            if (result := ours(left, right)) is not None and dims.complexity(result) < 60:
                values = {p: meaning(lefts[p], rights[p]) for p in lefts if p in rights}
                self.entries.append((result, {p: v for p, v in values.items() if v is not None}))

    def keep_only(self, points):
        self.entries = [(dim, {p: v[p] for p in v if p in points}) for dim, v in self.entries]

    def assert_true(self):
        for dim, values in self.entries:
            low, high = bounds(dim)
            for point, value in values.items():
                assert evaluate(dim, dict(zip(self.symbols, point, strict=True))) == value, dim
                assert low <= value <= high, dim
        for (left, lefts), (right, rights) in itertools.combinations(self.entries, 2):
            for (ours, meaning), shift in itertools.product(COMPARISONS, (0, 1)):
                if (answer := ours(left + shift, right)) is not None:
                    truths = {meaning(lefts[p] + shift, rights[p]) for p in lefts if p in rights}
                    assert truths <= {answer}, (ours.__name__, left + shift, right)


@given(programs)
def test_values_bounds_and_comparisons_are_true(program):
    pool = Pool()
    pool.extend(program)
    pool.assert_true()


@given(programs, earlier, st.integers(-3, 6), programs)
def test_a_learned_bound_proves_only_what_follows_from_it(before, back, low, after):
    pool = Pool()
    pool.extend(before)
    dim, values = pool.pick(back)
    points = {point for point, value in values.items() if value >= low}
    dims.learn_at_least(dim, low)
    assert not points or bounds(dim)[0] >= low
    pool.keep_only(points)
    pool.extend(after)
    pool.assert_true()


@given(programs, earlier, earlier)
def test_a_product_divides_by_its_factor(program, first, second):
    pool = Pool()
    pool.extend(program)
    (left, _), (right, _) = pool.pick(first), pool.pick(second)
    if right != 0 and dims.complexity(left) < 30:
        assert dims.divide_exactly(left * right, right) == left


def test_what_shapes_need_is_proved():
    n, m = Symbol("n").as_dim(), Symbol("m").as_dim()
    assert dims.floordiv(dims.floordiv(n + 1, 2) + 1, 2) == dims.ceildiv(n, 4)
    assert dims.floordiv(6 * n * m, 2 * m) == 3 * n
    assert dims.broadcast(n, dims.minimum(n, 512)) == n
    assert dims.at_most(dims.floordiv(n, 2), n) is True
    assert dims.equal(2 * n, 2 * m + 1) is False
    assert dims.less(n, m) is None


def test_a_product_of_many_sums_is_not_expanded():
    symbols = [Symbol(f"s{index}") for index in range(120)]
    pairs = zip(symbols[::2], symbols[1::2], strict=True)
    result = dims.product(a.as_dim() - b.as_dim() for a, b in pairs)
    sizes = {symbol: index**2 for index, symbol in enumerate(symbols)}
    assert len(dims.all_terms(result)) <= 4096
    assert evaluate(result, sizes) == math.prod(i**2 - (i + 1) ** 2 for i in range(0, 120, 2))
    assert not dims.nonnegative(result)


def test_a_long_division_is_given_up():
    first, *others = (Symbol(f"s{index}").as_dim() for index in range(20))
    assert dims.divide_exactly(dims.product([first] * 30), dims.total([first, *others])) is None
