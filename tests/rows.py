"""Small graphs on one line each, for tables of tests.

Among a node's inputs, `[1,2]` is a constant vector and `#3` a scalar. They are int64, or float32 if
they have a decimal point.
"""

import re

import numpy as np
import pytest
from helpers import parse

END = 2**63 - 1
FIELDS = ("rule", "text", "opset", "weights", "options")  # of a row


def spelled(inputs, body):
    """A graph's text and weights. Its outputs are `y` and `z`, of whatever type they get."""
    weights = {}

    def name(found):
        key = f"k{len(weights)}"
        numbers = found[2].lstrip("#").strip("[]").replace("END", str(END))
        kind, dtype = (float, np.float32) if "." in numbers else (int, np.int64)
        array = np.array([kind(each) for each in numbers.split(",") if each], dtype)
        weights[key] = array.reshape(()) if found[2].startswith("#") else array
        return found[1] + key

    body = re.sub(r"([(,] ?)(\[[-\d., END]*\]|#-?[\d.]+)(?=[,)])", name, body)
    outputs = [each for each in "yz" if re.search(rf"\b{each}(, \w+)* =", body)]
    return f"({inputs}) => ({', '.join(outputs)}) {{ {body} }}", weights


def model_of(inputs, body, opset=17, **weights):
    text, made = spelled(inputs, body)
    return parse(text, opset, **made, **weights)


def row(rule, inputs, body, opset=17, weights=None, **options):
    """The arguments of one of `rule_checks`."""
    text, made = spelled(inputs, body)
    return pytest.param(rule, text, opset, made | (weights or {}), options, id=rule)


def branches(then, otherwise, outputs="t"):
    first, second = (f"() => ({outputs}) {{ {body} }}" for body in (then, otherwise))
    return f"<then_branch = a {first}, else_branch = b {second}>"
