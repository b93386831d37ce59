import numpy as np
from cases import hit, miss
from helpers import graph


def fourier(attributes, shape, length=""):
    return graph(f"float[{shape}] x", f"y = DFT<{attributes}>(x{length})")


def is_long(node):
    return node.op == "DFT" and node.output.name == "y"


def stft(operands, x="float[N,L,1] x", attributes=""):
    return graph(x, f"y = STFT{attributes}(x, 3, {operands})")


WINDOW = {"weights": {"w": (8,)}, "sizes": [(2, 8), (1, 21)]}
COMPLEX = stft("w", "float[N,L,2] x", "<onesided = 0>")


# fmt: off
CASES = [
    hit("fourier-as-matmul", "a one-sided real signal", fourier("onesided = 1", "N,6,1")),
    hit("fourier-as-matmul", "an inverse", fourier("axis = 2, inverse = 1", "N,6,4,2")),
    hit("fourier-as-matmul", "a longer length", fourier("axis = 1", "N,6,4,2", ", 8")),
    hit("fourier-as-matmul", "a shorter length", fourier("axis = 1", "N,6,4,2", ", 4")),
    hit("fourier-as-matmul", "a one-sided inverse", fourier("inverse = 1, onesided = 1", "N,5,2")),
    hit("fourier-as-matmul", "a one-sided inverse of odd length",
        fourier("inverse = 1, onesided = 1", "N,4,2", ", 7")),
    miss("fourier-as-matmul", "the matrices would be too large",
        fourier("axis = 1", "1,2049,1"), runs=False),

    hit("fourier-in-two-steps", "a one-sided real signal",
        fourier("onesided = 1", "N,12,1"), illegal=is_long),
    hit("fourier-in-two-steps", "an inverse of a longer length",
        fourier("inverse = 1", "N,7,3,2", ", 10, 1"), 20, illegal=is_long),
    miss("fourier-in-two-steps", "a prime length", fourier("axis = 1", "N,7,1"), illegal=is_long),
    miss("fourier-in-two-steps", "a one-sided inverse",
        fourier("inverse = 1, onesided = 1", "N,5,2"), illegal=is_long),

    hit("stft-as-conv", "a constant window", stft("w"), **WINDOW),
    hit("stft-as-conv", "a computed window",
        stft("w, 8", "float[N,L,1] x, float[8] w"), sizes=[(2, 12)]),
    hit("stft-as-conv", "both sides and no window",
        stft('"", 5', "float[2,12,1] x", "<onesided = 0>")),
    miss("stft-as-conv", "a complex signal", COMPLEX, **WINDOW),
    miss("stft-as-conv", "doubles", stft("w", "double[1,9,1] x"), weights={"w": np.ones(8)}),
    miss("stft-as-conv", "long frames", stft('"", 2049'), runs=False),

    hit("stft-as-dft", "a real signal", stft("w"), **WINDOW),
    hit("stft-as-dft", "a complex signal", COMPLEX, 20, **WINDOW),

    miss("fourier-in-two-steps", "one factor is too long",
        fourier("axis = 1", "1,4106,1"), illegal=is_long, runs=False),
]
# fmt: on
