import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.simplify.models import through

X = "float[N,4] x"
CAST_LIKE = "(float[4] x, int64[2] n) => (float[2] y) { y = CastLike(n, x) }"


# fmt: off
CASES = [
    hit("drop-idle-cast", "to the same type", through("t = Cast<to = 1>(x)"), left="Tanh"),
    miss("drop-idle-cast", "a Cast to float8 saturates",
        graph(X, "a = Cast<to = 19>(x) b = Cast<to = 19>(a) y = Cast<to = 1>(b)"), 19, runs=False),
    miss("drop-idle-cast", "to another type",
        "(float[4] x) => (double[4] y) { y = Cast<to = 11>(x) }"),

    hit("cast-like-to-cast", "the other type is known", CAST_LIKE, left="Cast"),
    miss("cast-like-to-cast", "the other type is unknown",
        graph(X, "m = vendor.Mystery(x) y = CastLike(x, m)"), runs=False),
    miss("cast-like-to-cast", "the node is kept", CAST_LIKE, keep="y"),

    hit("merge-casts", "a float is widened on the way to an integer",
        graph("float16[4] x", "a = Cast<to = 1>(x) y = Cast<to = 3>(a)"), left="Cast"),
    hit("merge-casts", "an integer is widened and then narrowed",
        graph("int16[4] x", "a = Cast<to = 6>(x) y = Cast<to = 3>(a)"), left="Cast"),
    hit("merge-casts", "an integer goes through float32 to float16",
        graph("int16[4] x", "a = Cast<to = 1>(x) y = Cast<to = 10>(a)"), left="Cast"),
    hit("merge-casts", "to float64 and back",
        through("d = Cast<to = 11>(x) t = Cast<to = 1>(d)"), left="Tanh"),
    miss("merge-casts", "float8 rounds",
        graph("float16[4] x", "a = Cast<to = 1>(x) b = Cast<to = 17>(a) y = Cast<to = 1>(b)"), 19),
    miss("merge-casts", "a float does not wrap as an integer does",
        graph("int16[4] x", "a = Cast<to = 1>(x) y = Cast<to = 3>(a)")),
    miss("merge-casts", "int32 truncates",
        through("m = Cast<to = 6>(x) n = Cast<to = 1>(m) t = Sub(x, n)")),
    miss("merge-casts", "bool loses the value",
        through("m = Cast<to = 9>(x) n = Cast<to = 1>(m) t = Sub(x, n)")),
    miss("merge-casts", "float16 rounds",
        through("m = Cast<to = 10>(x) n = Cast<to = 1>(m) t = Sub(x, n)")),
    miss("merge-casts", "a large integer does not survive a float",
        "(int64[1] x) => (int64[1] y) { f = Cast<to = 1>(x) y = Cast<to = 7>(f) }",
        feeds=[{"x": np.array([2 ** 24 + 1])}]),
]
# fmt: on
