from cases import hit, miss

from onnxfold._rewrite.queries import only_user


def has_rank_first(node):
    return node.op == "Sub" and node.inputs[0].fact.rank


def subtracted(first, result):
    return f"(float[{first}] k, float[2,3] x) => (float[{result}] y) {{ y = Sub(k, x) }}"


def lacks_one(op, outputs):
    return lambda node: node.op == op and sum(not each.absent for each in node.outputs) < outputs


# fmt: off
CASES = [
    hit("scalar-operand", "one element", subtracted("1,1", "2,3"), illegal=has_rank_first),
    miss("scalar-operand", "the element adds an axis",
        subtracted("1,1,1", "1,2,3"), illegal=has_rank_first),
    miss("scalar-operand", "several elements", subtracted("1,3", "2,3"), illegal=has_rank_first),

    *(
        hit("spell-out-outputs", op,
            f'(float[3,1,5] x) => (float[1,1,2] y) {{ "", y = {op}<hidden_size = 2>(x, w, r) }}',
            weights={"w": (1, gates, 5), "r": (1, gates, 2)}, illegal=lacks_one(op, outputs))
        for op, gates, outputs in [("GRU", 6, 2), ("LSTM", 8, 3)]
    ),

    hit("mirror-erf", "an Erf before an Add",
        "(float[5] x) => (float[5] y) { e = Erf(x)   y = Add(e, x) }",
        illegal=lambda n: n.op == "Erf" and only_user(n.output, "Add")),
]
# fmt: on
