"""Builders of models that the tests of several simplifications share."""

from helpers import checked, model_of, ops


def through(body, shape="N,4", result=None, constants=""):
    """A graph in which `body` makes t from x, and a Tanh follows."""
    return (
        f"(float[{shape}] x) => (float[{result or shape}] y) <{constants}> {{ {body} y = Tanh(t) }}"
    )


def loop(body, limit="n", state="float[2] s", outputs="float[2] next", starts="x"):
    return f"""Loop({limit}, yes, {starts}) <body = b (int64 i, bool go, {state})
        => (bool on, {outputs}) {{ on = Identity(go)   {body} }}>"""


def result_of(inputs, body, opset=17, weights=None, sizes=((2, 3, 5),), **options):
    return checked(model_of(inputs, body, opset, **(weights or {})), sizes=sizes, **options)


def left_of(*arguments, **options):
    return " ".join(ops(result_of(*arguments, **options).model))
