"""onnxruntime's time for fused layers over the same left unfused."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import onnxfold

from .inference import run_time_ratio, sample
from .tables import print_table

_OPSET = 24
_UNFUSED = ("fuse-attention", "fuse-rotary-embedding", "fuse-rms-normalization", "fuse-swish")


class Layer(NamedTuple):
    """A graph in ONNX's text form, at the sizes of a real model."""

    text: str
    constants: dict[str, object]  # a tuple is the shape of a random weight


def _heads(name: str, source: str, order: str = "0, 2, 1, 3") -> str:
    return f"""{name}1 = MatMul({source}, w{name})   {name}2 = Reshape({name}1, parted)
        {name} = Transpose<perm = [{order}]>({name}2)"""


def _attended(queries: str, keys: str, values: str) -> str:
    return f"""s = MatMul({queries}, {keys})   bias = Where(mask, zero, hidden)   m = Add(s, bias)
        p = Softmax(m)   nan = IsNaN(p)   guarded = Where(nan, zero, p)
        a = MatMul(guarded, {values})   t = Transpose<perm = [0, 2, 1, 3]>(a)
        y = Reshape(t, joined)"""


def _rotated(name: str) -> str:
    return f"""{name}a, {name}b = Split<axis = 3, num_outputs = 2>({name})   {name}n = Neg({name}b)
        {name}t = Concat<axis = 3>({name}n, {name}a)   {name}c = Mul({name}, cos)
        {name}s = Mul({name}t, sin)   {name}r = Add({name}c, {name}s)"""


def _cached(name: str, new: str) -> str:
    return f"""all_{name} = Concat<axis = 2>(past_{name}, {new})
        {name}u = Unsqueeze(all_{name}, group_axis)   {name}e = Expand({name}u, copies)
        {name}g = Reshape({name}e, grouped)"""


_MASKING = {"zero": np.float32(0), "hidden": np.float32(-np.inf), "joined": [0, 0, -1]}


def encoder_attention(length: int) -> Layer:
    """As in BERT-base."""
    text = f"""(float[1,{length},768] x, bool[1,1,1,{length}] mask) => (float[1,{length},768] y) {{
        {_heads("q", "x")}   {_heads("k", "x", "0, 2, 3, 1")}   {_heads("v", "x")}
        {_attended("q", "k", "v")} }}"""
    weights = dict.fromkeys(("wq", "wk", "wv"), (768, 768))
    return Layer(text, _MASKING | weights | {"parted": [0, 0, -1, 64]})


def decoder_attention(new: int, past: int) -> Layer:
    """As in Llama 3.2 1B: rotary embeddings, a cache, and four heads for each key."""
    total = past + new
    text = f"""(float[1,{new},2048] x, bool[1,1,{new},{total}] mask, float[1,1,{new},32] angles,
         float[1,8,{past},64] past_k, float[1,8,{past},64] past_v)
        => (float[1,{new},2048] y, float[1,8,{total},64] all_k, float[1,8,{total},64] all_v) {{
        twice = Concat<axis = 3>(angles, angles)   cos = Cos(twice)   sin = Sin(twice)
        {_heads("q", "x")}   {_heads("k", "x")}   {_heads("v", "x")}
        {_rotated("q")}   {_rotated("k")}   {_cached("k", "kr")}   {_cached("v", "v")}
        keys = Transpose<perm = [0, 1, 3, 2]>(kg)   {_attended("qr", "keys", "vg")} }}"""
    weights = {"wq": (2048, 2048), "wk": (2048, 512), "wv": (2048, 512)}
    shapes = {"group_axis": [2], "copies": [1, 1, 4, 1, 1], "grouped": [1, 32, -1, 64]}
    return Layer(text, _MASKING | weights | shapes | {"parted": [0, 0, -1, 64]})


LAYERS = {
    "encoder attention, 128 tokens": encoder_attention(128),
    "encoder attention, 512 tokens": encoder_attention(512),
    "decoder attention, 256 tokens": decoder_attention(256, 1),
    "decoder attention, 1 token after 1,024": decoder_attention(1, 1024),
    "RMS normalisation": Layer(
        """(float[1,256,2048] x) => (float[1,256,2048] y) {
        p = Pow(x, two)   m = ReduceMean(p, last)   a = Add(m, epsilon)   r = Sqrt(a)
        n = Div(x, r)   y = Mul(gain, n) }""",
        {"two": np.float32(2), "epsilon": np.float32(1e-6), "last": [-1], "gain": (2048,)},
    ),
    "Swish": Layer(
        "(float[1,256,8192] x) => (float[1,256,8192] y) { s = Sigmoid(x)   y = Mul(x, s) }", {}
    ),
}


def build(layer: Layer) -> onnx.ModelProto:
    header = f'<ir_version: 11, opset_import: ["": {_OPSET}]>'
    model, random = (
        onnx.parser.parse_model(f"{header} layer {layer.text}"),
        np.random.default_rng(0),
    )
    for name, given in layer.constants.items():
        if isinstance(given, tuple):
            given = random.normal(0, given[0] ** -0.5, given).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(given), name))
    return model


def row(model: onnx.ModelProto, folder: Path) -> dict[str, float]:
    paths, counts = (folder / "unfused.onnx", folder / "fused.onnx"), []
    for path, skip in zip(paths, (_UNFUSED, ()), strict=True):
        result = onnxfold.simplify(model, opset=_OPSET, skip=skip, strict=True).model
        onnx.save(result, path)
        counts.append(len(result.graph.node))
    if counts[1] >= counts[0]:
        raise SystemExit("a layer was not fused")
    shapes = {
        value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in model.graph.input
    }
    feed = sample(paths[0], shapes)
    return {
        "nodes / unfused": counts[1] / counts[0],
        "run / unfused": run_time_ratio(*paths, feed, optimize=False),
        "optimised run / unfused": run_time_ratio(*paths, feed, optimize=True),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table({name: row(build(layer), Path(folder)) for name, layer in LAYERS.items()})
