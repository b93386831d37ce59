import numpy as np
from cases import hit, miss
from helpers import graph, ints


def grid(*ranges):
    return np.stack(np.meshgrid(*ranges, indexing="ij"), -1).astype(np.int64)


def gathered(indices, shape="2,3", axis=0):
    text = f"""(float[{shape}] x) => (float[A,B,C] y) {{
        f = Flatten<axis = 2>(x)   y = Gather<axis = {axis}>(f, i) }}"""
    return text, 17, ints(i=indices)


COUNTERS = """<int64 i0 = {0}, int64 i1 = {1}, int64[1] last = {-1}> {
    s = Shape(x)   b = Gather(s, i0)   w = Gather(s, i1)   z = Shape(u)   n = Gather(z, i0)
    counted = Range(i0, b, i1)   rows = Unsqueeze(counted, last)   columns = Range(%s, n, i1)"""

LONG_ENOUGH = {"sizes": [(2, 5, 3), (1, 1, 1), (3, 4, 4)], "allow_empty": False}


def gathered_nd(indices, attributes=""):
    text = f"(float[2,3,4] x) => (float[A,B,C] y) {{ y = GatherND{attributes}(x, i) }}"
    return text, 17, ints(i=indices)


def scattered(indices, updates, attributes="", shape="2,4"):
    text = f"""(float[{shape}] x, float[{updates}] u) => (float[{shape}] y) {{
        y = ScatterND{attributes}(x, i, u) }}"""
    return text, 17, ints(i=indices)


def cut(how, **numbers):
    text = f"""(float[4,2] a, float[4,3] b) => (float[{"A,B" if "end" in numbers else "A"}] y) {{
        c = Concat<axis = 1>(a, b)   y = {how} }}"""
    return text, 17, ints(**numbers)


def unfolded(spans, sources="xxx", orders=None, axis=1):
    lines, weights = [], ints(axes=[1])
    for n, (span, source) in enumerate(zip(spans, sources, strict=False)):
        weights |= ints(**{f"s{n}": span[:1], f"e{n}": span[1:]})
        order = orders[n] if orders else [0, 1, 2]
        lines.append(
            f"c{n} = Slice({source}, s{n}, e{n}, axes) w{n} = Transpose<perm={order}>(c{n})"
        )
    parts = ", ".join(f"w{n}" for n in range(len(spans)))
    text = f"""(float[N,8,3] x, float[N,8,3] z) => (float[N,A,B] y) {{
        {" ".join(lines)}   y = Concat<axis = {axis}>({parts}) }}"""
    return text, 17, weights


def indexed(indices, shape="4", result="A,B", **weights):
    """`indices` computes i, from a counter r that is as long as u."""
    text = f"""(float[{shape}] x, float[N] u) => (float[{result}] y)
        <int64 i0 = {{0}}, int64 i1 = {{1}}, int64[1] first = {{0}}, int64[1] last = {{-1}}> {{
        z = Shape(u)   n = Squeeze(z)   r = Range(i0, n, i1)   {indices} }}"""
    return text, 17, ints(**weights)


READ_UP_TO = f"""(float[B,W] x, float[N] u) => (float[B,M,1] y) {COUNTERS}
    starts = Mul(rows, w)   i = Add(columns, starts)   f = Flatten<axis = 2>(x)
    y = Gather(f, i) }}"""

COMPUTED_GRID = f"""(float[B,W] x, float[N] u) => (float[B,M] y) {COUNTERS}
    both = Max(rows, columns)   shape = Shape(both)   r = Expand(rows, shape)
    c = Expand(columns, shape)   p = Unsqueeze(r, last)   q = Unsqueeze(c, last)
    i = Concat<axis = -1>(p, q)   y = GatherND(x, i) }}"""

THREE_PARTS = """(float[2] a, float[2] b, float[2] c) => (float[N] y) {
    j = Concat<axis = 0>(a, b, c)   y = Slice(j, start, end) }"""

UNORDERED_GRID_WEIGHTS = {
    "pairs": [-1, 2],
    "cube": [2, -1, 1],
    "twice": [2, 1, 1],
    "two": [[0], [1]],
}

BETWEEN_TRANSPOSES = """(float[2,2,5] x, float[2,2,2] u) => (float[2,2,5] y) {
    a = Transpose<perm = [2, 1, 0]>(x)   b = Transpose<perm = %s>(u)
    s = ScatterND(a, i, b)   y = Transpose<perm = [2, 1, 0]>(s) }"""

JOINED = "w = Neg(x) c = Concat<axis = 0>(x, w)"
LENGTH = "s = Shape(x) n = Gather(s, 0) r = Range(0, n, 1) i = Unsqueeze(r, [0])"
NO_CHAINS = {"skip": ["shape-chains"]}


def windows(op, *spans):
    cuts = " ".join(f"p{n} = {op}(x, {span})" for n, span in enumerate(spans))
    return f"{cuts} y = Concat<axis = 0>({', '.join(f'p{n}' for n in range(len(spans)))})"


UNFOLDED = {"skip": ["fold-constants", "fold-shapes"]}

FOUR_ASSIGNMENTS = " ".join(f"x{n + 1} = ScatterND(x{n}, i{n}, u)" for n in range(4))


# fmt: off
CASES = [
    hit("drop-ordered-gather", "every element in order",
        *gathered([[0, 1], [2, 3], [4, 5]]), left="Reshape"),
    hit("drop-ordered-gather", "the start of each row",
        *gathered([[0, 1], [3, 4]]), left="Slice Unsqueeze"),
    hit("drop-ordered-gather", "a mask that is read up to a length",
        READ_UP_TO % "i0", **LONG_ENOUGH, left={"Mul": 0}),
    hit("drop-ordered-gather", "a counter indexes a Concat",
        graph("float[N] x", f"{LENGTH} {JOINED} y = Gather(c, i)"),
        left="Shape Gather Range Neg Concat Gather Unsqueeze"),
    miss("drop-ordered-gather", "the indices start at 1", *gathered([[1, 2], [4, 5]])),
    miss("drop-ordered-gather", "the rows have another length", *gathered([[0, 1], [2, 3]])),
    miss("drop-ordered-gather", "the indices run down the columns",
        *gathered([[0, 3], [1, 4], [2, 5]])),
    miss("drop-ordered-gather", "two indices are swapped", *gathered([[0, 1, 2], [3, 5, 4]])),
    miss("drop-ordered-gather", "the rows overlap",
        *gathered([[0, 1, 2, 3], [3, 4, 5, 6]], shape="3,3")),
    miss("drop-ordered-gather", "the data is no column",
        *gathered([[0, 1], [2, 3]], shape="2,2,2")),
    miss("drop-ordered-gather", "the counter starts at 1", READ_UP_TO % "i1", **LONG_ENOUGH),
    miss("drop-ordered-gather", "the batch may be empty",
        READ_UP_TO % "i0", sizes=LONG_ENOUGH["sizes"]),
    miss("drop-ordered-gather", "the row starts are no multiples",
        READ_UP_TO.replace("(rows, w)", "(rows, rows)") % "i0", sizes=[(2, 5, 3)],
        allow_empty=False),
    miss("drop-ordered-gather", "a Cast to int32 may wrap",
        *indexed("s = Cast<to = 6>(r)  i = Unsqueeze(s, first)  y = Gather(x, i)", "N",
            pairs=[1, -1])),
    miss("drop-ordered-gather", "the indices are squares",
        *indexed("s = Mul(r, r)  t = Min(s, i1)  i = Unsqueeze(t, first)  y = Gather(x, i)", "N",
            pairs=[1, -1])),
    miss("drop-ordered-gather", "the Gather is along another axis",
        *indexed("""v = Unsqueeze(x, last) j = Mul(r, i0) i = Reshape(j, pairs)
                w = Gather<axis = 1>(v, i) y = Flatten(w)""", "N", pairs=[1, -1])),
    miss("drop-ordered-gather", "a counter that starts elsewhere is not reused",
        f"""(float[B,W] x, float[N] u)
            => (float[B,M,1] y) {COUNTERS % "i0"} end = Add(n, i1)
            later = Range(i1, end, i1) back = Add(later, last) starts = Mul(rows, w)
            i = Add(back, starts) f = Flatten<axis = 2>(x) y = Gather(f, i) }}""", **LONG_ENOUGH),
    miss("drop-ordered-gather", "the indices are a vector",
        graph("float[6] x", "y = Gather(x, [0,1,2])")),
    miss("drop-ordered-gather", "the data has two columns",
        graph("float[N] x, float[K] w", LENGTH + " d = Reshape(w, [-1,2]) y = Gather(d, i)"),
        sizes=[(2, 8)]),
    miss("drop-ordered-gather", "there are no indices",
        graph("float[4] x", "y = Gather(x, i)"), weights={"i": np.zeros((0, 2), np.int64)},
        **UNFOLDED),
    miss("drop-ordered-gather", "the axis is not given as 0",
        *gathered([[0, 1], [2, 3], [4, 5]], axis=-2)),
    miss("drop-ordered-gather", "only some rows are read",
        *gathered([[0, 1, 2], [3, 4, 5]], shape="3,3")),

    hit("drop-ordered-gather-nd", "a box at the origin",
        *gathered_nd(grid([0, 1], [0, 1])), left="Slice"),
    hit("drop-ordered-gather-nd", "a grid of two Ranges",
        COMPUTED_GRID % "i0", **LONG_ENOUGH, left={"Expand": 0}),
    miss("drop-ordered-gather-nd", "the box starts at 1", *gathered_nd(grid([0, 1], [1, 2]))),
    miss("drop-ordered-gather-nd", "a step of 2", *gathered_nd(grid([0, 1], [0, 2]))),
    miss("drop-ordered-gather-nd", "an index repeats", *gathered_nd(grid([0, 1], [0, 0, 0]))),
    miss("drop-ordered-gather-nd", "the box cuts two axes", *gathered_nd(grid([0], [0, 1]))),
    miss("drop-ordered-gather-nd", "the grid is transposed",
        *gathered_nd(grid([0, 1], [0, 1, 2]).transpose(1, 0, 2))),
    miss("drop-ordered-gather-nd", "batch_dims", *gathered_nd([[[0]], [[1]]], "<batch_dims = 1>")),
    miss("drop-ordered-gather-nd", "both coordinates count the rows",
        COMPUTED_GRID.replace("(p, q)", "(p, p)") % "i0", **LONG_ENOUGH),
    miss("drop-ordered-gather-nd", "a counter is reshaped into pairs",
        *indexed("i = Reshape(r, pairs)  y = GatherND(x, i)", "N,N", "A",
            **UNORDERED_GRID_WEIGHTS), sizes=[(4,)]),
    miss("drop-ordered-gather-nd", "the counter comes twice",
        *indexed("c = Unsqueeze(r, last)  i = Concat<axis = 0>(c, c)  y = GatherND(x, i)", "N",
            "A", **UNORDERED_GRID_WEIGHTS), sizes=[(4,)]),
    miss("drop-ordered-gather-nd", "a counter is reshaped into a cube",
        *indexed("s = Reshape(r, cube)  y = GatherND(x, s)", "N", "A,B", **UNORDERED_GRID_WEIGHTS),
        sizes=[(4,)]),
    miss("drop-ordered-gather-nd", "the grid is repeated",
        *indexed("""s = Sub(r, i0) c = Unsqueeze(s, last) i = Expand(c, twice)
                y = GatherND(x, i)""", "N", "A,B", **UNORDERED_GRID_WEIGHTS), sizes=[(4,)]),
    miss("drop-ordered-gather-nd", "the data may be shorter than the grid",
        *indexed("y = GatherND(x, two)", "N", "A", **UNORDERED_GRID_WEIGHTS), sizes=[(4,)]),
    miss("drop-ordered-gather-nd", "a diagonal is no box",
        "(float[2,2] x) => (float[2] y) { y = GatherND(x, i) }", weights=ints(i=[[0, 0], [1, 1]])),
    miss("drop-ordered-gather-nd", "the grid is joined from unlike parts",
        graph("float[4,1] x", "i = Concat<axis = 0>(a, b) y = GatherND(x, i)"),
        weights={"a": np.array([[0], [1]]), "b": np.array([[0], [0]])}, **UNFOLDED),

    hit("scatter-into-concat", "the start of an axis",
        *scattered(grid([0, 1], [0, 1]), "2,2"), left="Slice Concat"),
    hit("scatter-into-concat", "the middle of an axis",
        *scattered(grid([0, 1], [1, 2]), "2,2"), left="Slice Slice Concat"),
    hit("scatter-into-concat", "the last row", *scattered([[-1]], "1,4"), left="Slice Concat"),
    hit("scatter-into-concat", "every row", *scattered([[0], [1]], "2,4"), left="Identity"),
    hit("scatter-into-concat", "assignments in a row are one concat",
        f"(float[5,2] x0, float[1,2] u) => (float[5,2] x4) {{ {FOUR_ASSIGNMENTS} }}",
        weights=ints(**{f"i{n}": [[n]] for n in range(4)}), left="Slice Concat"),
    hit("scatter-into-concat", "an assignment between Transposes",
        BETWEEN_TRANSPOSES % [2, 1, 0], weights=ints(i=[[0], [1]]), left="Slice Concat"),
    hit("scatter-into-concat", "the updates are transposed otherwise",
        BETWEEN_TRANSPOSES % [1, 0, 2], weights=ints(i=[[0], [1]])),
    hit("scatter-into-concat", "an assignment to transposed data",
        """(float[2,5] x, float[2,2] u) => (float[5,2] y) { a = Transpose(x)
            y = ScatterND(a, i, u) }""", weights=ints(i=[[0], [1]])),
    hit("scatter-into-concat", "only the updates are transposed",
        graph("float[5,2] x, float[2,2] u", "t = Transpose(u) y = ScatterND(x, i, t)"),
        weights=ints(i=[[0], [1]])),
    miss("scatter-into-concat", "a reduction",
        *scattered(grid([0, 1], [0, 1]), "2,2", '<reduction = "add">')),
    miss("scatter-into-concat", "the box cuts two axes", *scattered(grid([0], [0, 1]), "1,2")),
    miss("scatter-into-concat", "the other axis does not start at 0",
        *scattered(grid([-1, 0], [0, 1]), "2,2")),
    miss("scatter-into-concat", "the indices wrap around",
        *scattered(grid([0, 1], [-1, 0]), "2,2")),
    miss("scatter-into-concat", "the axis is dynamic", *scattered([[-1]], "1,4", shape="N,4")),

    hit("cut-within-part", "a Slice within one part",
        *cut("Slice(c, start, end, axis)", start=[3], end=[5], axis=[1]), left="Slice"),
    hit("cut-within-part", "a Gather within one part",
        *cut("Gather<axis = 1>(c, i)", i=2), left="Gather"),
    hit("cut-within-part", "a Slice of two whole parts",
        THREE_PARTS, weights=ints(start=[2], end=[6]), left="Concat"),
    hit("cut-within-part", "a Slice with attributes, before opset 10",
        graph("float[3] x", JOINED + " y = Slice<starts = [0], ends = [2]>(c)"), 9, left="Slice"),
    miss("cut-within-part", "the Slice spans two parts",
        *cut("Slice(c, start, end, axis)", start=[1], end=[3], axis=[1])),
    miss("cut-within-part", "the Slice is along another axis",
        *cut("Slice(c, start, end, axis)", start=[0], end=[1], axis=[0])),
    miss("cut-within-part", "a negative index", *cut("Gather<axis = 1>(c, i)", i=-1)),
    miss("cut-within-part", "the Slice ends within a later part",
        THREE_PARTS, weights=ints(start=[2], end=[5])),
    miss("cut-within-part", "the Slice starts within an earlier part",
        THREE_PARTS, weights=ints(start=[1], end=[4])),
    miss("cut-within-part", "it is a shape chain",
        graph("float[N,M] x, float[K,L] w",
            "s = Shape(x) t = Shape(w) c = Concat<axis = 0>(s, t) y = Gather(c, 1)"), **NO_CHAINS),
    miss("cut-within-part", "a Gather of several indices",
        graph("float[3] x", JOINED + " y = Gather(c, [1,2])")),
    miss("cut-within-part", "the index is out of range",
        graph("float[3] x", JOINED + " y = Gather(c, 6)"), runs=False),
    miss("cut-within-part", "the Slice has a step",
        graph("float[3] x", JOINED + " y = Slice(c, [0], [3], [0], [2])")),

    hit("windows-into-gather", "overlapping windows",
        """(float[N,8] x) => (float[N,3,4] y) { a = Slice(x, i0, i4, last)
            b = Slice(x, i2, i6, last) c = Slice(x, i4, i8, last)
            j = Concat<axis = 1>(a, b, c) y = Reshape(j, shape) }""",
        weights=ints(last=[1], shape=[0, 3, 4], **{f"i{n}": [n] for n in range(0, 10, 2)}),
        left="Gather"),
    hit("windows-into-gather", "transposed windows",
        *unfolded([(0, 3), (2, 5), (4, 7)], orders=[[0, 2, 1]] * 3), left={"Slice": 0}),
    hit("windows-into-gather", "windows joined along another axis",
        *unfolded([(0, 3), (2, 5), (4, 7)], axis=2), left={"Slice": 0}),
    hit("windows-into-gather", "windows over a concat",
        unfolded([(n, n + 3) for n in range(0, 10, 2)], sources="jjjjj")[0]
        .replace("c0 =", "j = Concat<axis = 1>(x, z)   c0 ="),
        weights=unfolded([(n, n + 3) for n in range(0, 10, 2)], sources="jjjjj")[2],
        left="Concat Gather Reshape"),
    miss("windows-into-gather", "too few windows", *unfolded([(0, 3), (2, 5), (4, 7)][:2])),
    miss("windows-into-gather", "windows of two values",
        *unfolded([(0, 3), (2, 5), (4, 7)], sources="xxz")),
    miss("windows-into-gather", "only some windows are transposed",
        *unfolded([(0, 3), (2, 5), (4, 7)], orders=[[0, 2, 1], [0, 2, 1], [0, 1, 2]])),
    miss("windows-into-gather", "windows of unequal lengths", *unfolded([(0, 3), (2, 5), (4, 6)])),
    miss("windows-into-gather", "the indices would pass the fold limit",
        *unfolded([(0, 3), (2, 5), (4, 7)]), fold_limit=0),
    miss("windows-into-gather", "the windows have a step",
        unfolded([(0, 3), (2, 5), (4, 7)])[0].replace("axes)", "axes, two)"),
        weights=unfolded([(0, 3), (2, 5), (4, 7)])[2] | ints(two=[2])),
    miss("windows-into-gather", "two Slices",
        graph("float[6] x", windows("Slice", "[0], [3]", "[1], [4]"))),
    miss("windows-into-gather", "the windows are Gathers",
        graph("float[6] x", windows("Gather", "[0,1]", "[1,2]", "[2,3]"))),
    miss("windows-into-gather", "it is a shape chain",
        graph("float[N,M,K,L] w",
            "x = Shape(w) " + windows("Slice", "[0], [2]", "[1], [3]", "[2], [4]")), **NO_CHAINS),
    hit("gather-nd-into-gather", "indices with an Unsqueeze",
        graph("float[4,3] x, int64[N] i", "u = Unsqueeze(i, [1]) y = GatherND(x, u)"),
        left="Gather"),
    hit("gather-nd-into-gather", "the indices of a NonZero",
        graph("float[N] x", "r = Relu(x) n = NonZero(r) t = Transpose(n) y = GatherND(x, t)"),
        left="Relu NonZero Squeeze Gather"),
    miss("gather-nd-into-gather", "a Squeeze would have to come",
         graph("float[4,3] x, int64[N,1] i", "y = GatherND(x, i)")),
    miss("gather-nd-into-gather", "a ScatterND needs the indices too",
         graph("float[4,3] x, int64[1] i",
               "u = Unsqueeze(i, [1]) g = GatherND(x, u) n = Neg(g) y = ScatterND(x, u, n)")),
    miss("gather-nd-into-gather", "two axes are indexed",
         graph("float[4,3] x, int64[2] i", "u = Unsqueeze(i, [0]) y = GatherND(x, u)")),
    miss("gather-nd-into-gather", "it has a batch",
         graph("float[4,3] x, int64[4] i",
               "u = Unsqueeze(i, [1]) y = GatherND<batch_dims = 1>(x, u)")),
]
# fmt: on
