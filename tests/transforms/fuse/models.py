"""Builders of models that the tests of several fusions share."""

import re

import numpy as np

LOWEST = float(np.finfo(np.float32).min)
NUMBERS = {"zero": 0, "one": 1, "half": 0.5, "hide": -np.inf, "low": LOWEST, "billion": -1e9}


def numbers(dtype=np.float32, **more):
    with np.errstate(over="ignore"):
        return {name: np.array(n).astype(dtype) for name, n in (NUMBERS | more).items()}


def finite(text, kind=1):
    """With queries and keys that are cast from small integers, so that the scores are bounded."""
    names = re.findall(r"float(?:16)?(\[[^]]*\]) ([qk])\b", text)
    text = re.sub(r"float(?:16)?(\[[^]]*\]) ([qk])\b", r"int8\1 \2_levels", text)
    casts = " ".join(f"{name} = Cast<to = {kind}>({name}_levels)" for _, name in names)
    return re.sub(r"(?<=[)>]) \{", " { " + casts, text, count=1)


CACHE = """(float[B,2,S,4] q, float[B,2,P,4] old_k, float[B,2,P,4] old_v)
    => (float[B,2,S,4] y, float[B,2,T,4] k, float[B,2,T,4] v) {
    k = Concat<axis = 2>(old_k, q)   v = Concat<axis = 2>(old_v, q)   y = Attention(q, k, v) }"""
