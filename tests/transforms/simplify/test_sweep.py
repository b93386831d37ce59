from cases import hit, miss

ONE_SIZE = """(float[N,4] x) => (float[N,4] y) <int64 axis = {%d}> {
    s = Shape(x)   c = Gather(s, axis)   f = Cast<to = 1>(c)   r = Sqrt(f)   y = Div(x, r) }"""


# fmt: off
CASES = [
    hit("fold-shapes", "a known size of a dynamic shape", ONE_SIZE % 1, left="Div"),
    miss("fold-shapes", "the size is dynamic", ONE_SIZE % 0),
]
# fmt: on
